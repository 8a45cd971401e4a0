"""The page of one command, with an entry for each argument of its parser."""

# argparse has no public way to list a parser's arguments.
# ruff: noqa: SLF001

import argparse
import inspect
import re
import textwrap
from importlib import import_module

from cvx2.cli import COMMANDS

FOLDER = "reference/commands"
CODE = re.compile(rf"`([^`]+)`|(\bcvx2 (?:{'|'.join(COMMANDS)})\b|(?<![\w-])--\w[\w-]*)")


def parser_of(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"cvx2 {command}", description=COMMANDS[command], add_help=False
    )
    import_module(f"cvx2.cli.{command}").configure(parser)
    return parser


def text(command: str) -> str:
    """The page, in reStructuredText."""
    parser = parser_of(command)
    parts = [
        f".. index:: ! {parser.prog}",  # the search puts a main entry of the index first
        f"{parser.prog}\n{'=' * len(parser.prog)}",
        f".. program:: {parser.prog}",
        _sentence(parser.description),
        f".. code-block:: text\n\n{textwrap.indent(_usage(parser), '   ')}",
    ]
    for group in parser._action_groups:
        if group._group_actions:
            title = _capitalised(group.title or "")
            parts += [f"{title}\n{'-' * len(title)}", _sentence(group.description)]
            parts += [_entry(parser, action) for action in group._group_actions]
    if parser.epilog:
        parts += ["Notes\n-----", _sentence(parser.epilog)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _usage(parser: argparse.ArgumentParser) -> str:
    """The parser's own usage text, or else its positional arguments and required flags."""
    if parser.usage:
        return inspect.cleandoc(parser.usage % {"prog": parser.prog})
    shown = [action for action in parser._actions if action.required or not action.option_strings]
    return " ".join([parser.prog, *(_spellings(action)[0] for action in shown), "[options]"])


def _spellings(action: argparse.Action) -> list[str]:
    """Each way to write an argument, such as `--label COLUMN`."""
    if action.nargs == 0:
        return list(action.option_strings)
    values = argparse.HelpFormatter("")._format_args(action, action.dest.upper())
    return [f"{flag} {values}" for flag in action.option_strings] or [values]


def _entry(parser: argparse.ArgumentParser, action: argparse.Action) -> str:
    described = ""
    if action.help:
        described = _sentence(argparse.HelpFormatter(parser.prog)._expand_help(action))
    if _has_default(action) and "default" not in described.lower():
        described += f" The default is ``{action.default}``."
    if action.option_strings:
        heading = f".. option:: {', '.join(_spellings(action))}"
    else:
        heading = f".. describe:: {_spellings(action)[0]}"
    return f"{heading}\n\n   {described.strip()}"


def _has_default(action: argparse.Action) -> bool:
    return action.nargs != 0 and isinstance(action.default, str | int | float)


def _capitalised(words: str) -> str:
    """With a capital, unless the first word is a name such as `cvx2` or `xor.npz`."""
    return re.sub(r"^[a-z]+(?=[ ,:;]|$)", lambda word: word[0].capitalize(), words)


def _sentence(help_text: str | None) -> str:
    """A help text as a sentence, with its flags and commands set as code."""
    if not help_text:
        return ""
    words = _capitalised(" ".join(help_text.split()))
    if not words.endswith((".", "?")):
        words += "."
    # An escaped space is invisible, and lets code stand next to any character.
    return re.sub(
        rf"{CODE.pattern}|([\\*|_`])",
        lambda found: rf"\{found[3]}" if found[3] else rf"\ ``{found[1] or found[2]}``\ ",
        words,
    )
