"""The page of one module: its docstring, and then an entry for each of its public names."""

import inspect
from pkgutil import resolve_name

from docs.extension.names import entries, names_by_module

FOLDER = "reference/api"


def text(module: str) -> str:
    """The page, in reStructuredText."""
    names = names_by_module()[module]
    parts = [_introduction(module, "=")]
    elsewhere = [f":py:obj:`{name} <{entries()[name]}>`" for name in names if _is_alias(name)]
    if elsewhere:
        parts.append(f"Other pages describe these names: {', '.join(elsewhere)}.")

    by_owner: dict[str, list[str]] = {module: []}
    for name in names:
        if not _is_alias(name):
            by_owner.setdefault(name.rpartition(".")[0], []).append(name)
    for owner, own_names in by_owner.items():
        if owner != module:
            parts.append(_introduction(owner, "-"))
        parts += map(_entry, own_names)
    return "\n\n".join(parts) + "\n"


def _is_alias(name: str) -> bool:
    return entries()[name] != name


def _introduction(module: str, underline: str) -> str:
    return f"{module}\n{underline * len(module)}\n\n.. automodule:: {module}"


def _entry(name: str) -> str:
    value = resolve_name(name)
    if inspect.ismodule(value):
        return f"{_introduction(name, '-')}\n   :members:"
    if inspect.isfunction(value):
        return f".. autofunction:: {name}"
    if inspect.isclass(value):
        outside = [base.__name__ for base in value.__mro__ if not _is_ours(base)]
        return f".. autoclass:: {name}\n   :members:\n   :inherited-members: {', '.join(outside)}"
    return f".. py:data:: {name.rpartition('.')[2]}\n\n   ``{value!r}``"


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("cvx2")
