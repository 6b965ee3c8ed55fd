"""What a plugin tells Frame. Importing this is quick, so that listing plugins loads no component."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pluggy

API_VERSION = 1
"""Goes up whenever a change to Frame could break a plugin."""

hookimpl = pluggy.HookimplMarker("frame")
_hookspec = pluggy.HookspecMarker("frame")


@dataclass(frozen=True)
class Entry:
    """A component, phantom or reader, imported from `target` ("module:object") when it is first used.

    `kind` is a stage (initialiser, detector, regulariser, constraint, quantifier), "phantom" or "reader". A phantom
    is a function from a seed to a `Phantom`. A reader is a function from a path to an `Image`, and its name is the
    suffix of its files, such as ".npz".
    """

    kind: str
    name: str
    target: str
    summary: str


class Hooks:
    @_hookspec
    def frame_api_version(self) -> int:
        """The version of Frame's API that the plugin was written for; without this hook, 1."""
        raise NotImplementedError

    @_hookspec
    def frame_entries(self) -> Iterable[Entry]:
        """The plugin's components, phantoms and readers."""
        raise NotImplementedError

    @_hookspec
    def frame_pipelines(self) -> Iterable[Path]:
        """The plugin's pipeline files; each is known by its name without `.toml`."""
        raise NotImplementedError

    @_hookspec
    def frame_weights(self) -> Path:
        """The folder of the plugin's trained weights."""
        raise NotImplementedError
