"""Writing the pages of the reference, in folders that git ignores."""

from collections.abc import Callable, Iterable
from pathlib import Path

from sphinx.application import Sphinx

from cvx2.cli import COMMANDS
from docs.extension import command_page, module_page
from docs.extension.names import names_by_module


def write_pages(app: Sphinx) -> None:
    source = Path(app.srcdir)
    _fill(source / module_page.FOLDER, names_by_module(), module_page.text)
    _fill(source / command_page.FOLDER, COMMANDS, command_page.text)


def _fill(folder: Path, names: Iterable[str], text: Callable[[str], str]) -> None:
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("# Sphinx writes this folder at every build.\n*\n", "utf-8")
    for old in folder.glob("*.rst"):
        old.unlink()
    for name in names:
        (folder / f"{name}.rst").write_text(text(name), "utf-8")
