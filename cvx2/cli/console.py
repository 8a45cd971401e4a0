"""What the subcommands share: live progress, aligned output and the check of outputs."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from cvx2.core.errors import InputError
from cvx2.core.files import require_writable
from cvx2.core.status import Callback


@contextmanager
def live_progress() -> Iterator[Callback | None]:
    """A callback that keeps the gap on one line of the terminal; None if there is no terminal."""
    # tqdm disables itself off a terminal, and the cursor goes back so that a warning overwrites it.
    with tqdm(bar_format="{desc}\r", disable=None, leave=False, ncols=80, nrows=2) as line:
        yield None if line.disable else lambda progress: line.set_description_str(str(progress))


def print_fields(fields: Mapping[str, str]) -> None:
    """Print names and values in two columns."""
    width = max(map(len, fields))
    for name, text in fields.items():
        print(f"{name:<{width}}  {text}")


def report(fields: dict[str, str]) -> None:
    """Print users' words on any terminal, with no control character among them."""
    width = len("cross-validated")

    def shown(text: str) -> str:
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)

    print_fields({name.ljust(width): shown(text) for name, text in fields.items()})
    sys.stdout.flush()


def require_outputs(outputs: dict[str, Path | None], inputs: Sequence[Path]) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy another file."""
    taken = list(inputs)
    for flag, path in outputs.items():
        if path is not None:
            require_writable(path)
            for other in taken:
                both = path.exists() and other.exists()
                if path.samefile(other) if both else path.resolve() == other.resolve():
                    raise InputError(f"{flag} would overwrite {other}; name another file")
            taken.append(path)
