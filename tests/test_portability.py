"""Importing any module, a test's too, uses no name that only Unix has."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
UNIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios"}
UNIX_NAMES = {"SIGALRM", "SIGHUP", "SIGKILL", "SIGPIPE", "fork", "killpg", "mkfifo", "setitimer"}


def unix_names_at_import(node):
    if isinstance(node, ast.Attribute) and node.attr in UNIX_NAMES:
        yield node.attr
    elif isinstance(node, ast.alias) and node.name in UNIX_MODULES | UNIX_NAMES:
        yield node.name
    elif isinstance(node, ast.ImportFrom) and node.module in UNIX_MODULES:
        yield node.module
    children = ast.iter_child_nodes(node)
    if isinstance(node, ast.FunctionDef):  # its body runs later
        children = [*node.decorator_list, node.args]
    for child in children:
        yield from unix_names_at_import(child)


def test_the_search_sees_a_decorator_and_not_a_body():
    source = "@mark(signal.SIGKILL)\ndef test():\n    os.mkfifo('pipe')"
    assert list(unix_names_at_import(ast.parse(source))) == ["SIGKILL"]


def test_no_module_needs_unix_to_be_imported():
    folders = ("cvx2", "reference", "tests", "examples")
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    found = {path: [*unix_names_at_import(ast.parse(path.read_bytes()))] for path in paths}
    assert len(found) > 300
    assert not {path: names for path, names in found.items() if names}
