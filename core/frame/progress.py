"""How long tasks say how far they have got."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

Report = Callable[[int, str], None]
Progress = Callable[[str, int], AbstractContextManager[Report]]
"""Given a task's name and its number of steps, yields a function that takes the steps done and a note."""

_LOG_SECONDS = 30


@contextmanager
def silent(task: str, steps: int) -> Iterator[Report]:
    yield lambda done, note: None


def bar(task: str, steps: int) -> AbstractContextManager[Report]:
    """On standard error: a progress bar in a terminal, and elsewhere a line every half minute."""
    return (_terminal_bar if sys.stderr.isatty() else _log_lines)(task, steps)


@contextmanager
def _terminal_bar(task: str, steps: int) -> Iterator[Report]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        number = display.add_task(task, total=steps, note="")
        yield lambda done, note: display.update(number, completed=done, note=note)


@contextmanager
def _log_lines(task: str, steps: int) -> Iterator[Report]:
    last = monotonic()

    def report(done: int, note: str) -> None:
        nonlocal last
        if monotonic() - last > _LOG_SECONDS:
            last = monotonic()
            print(f"{task}: {done}/{steps} {note}", file=sys.stderr, flush=True)

    yield report
