"""Compiling hot loops with numba, once on each machine."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[F], F]:
    """`numba.njit` with a cache on disk. A process that has to compile says so on standard error."""
    return numba.njit(cache=True, **options)


@cache
def _announce() -> None:
    print("Compiling for this processor. It takes some seconds, and happens only once.", file=sys.stderr, flush=True)


class _Notice(event.Listener):
    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].stats.cache_path:
            _announce()

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
