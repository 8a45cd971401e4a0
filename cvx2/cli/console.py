"""What the subcommands share: live progress and aligned output."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tqdm import tqdm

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
