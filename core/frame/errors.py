"""The failures that Frame reports to its users, each with its exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class FrameError(Exception):
    """A failure with a message written for the user."""

    exit_status = 2


class InputError(FrameError):
    """A bad call or an unusable file."""


class AnatomyError(FrameError):
    """The image was read, but the anatomy was not found or cannot be measured."""

    exit_status = 3


def unknown(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, suggesting the nearest one."""
    names = sorted(valid)
    if not names:
        return InputError(f"Unknown {what} '{name}': there are none to choose from.")
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.4)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return InputError(f"Unknown {what} '{name}'.{hint} Choose from: {', '.join(names)}.")
