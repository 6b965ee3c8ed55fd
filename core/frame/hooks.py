"""What a plugin tells Frame. Importing this is quick, so that listing plugins loads no component."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pluggy

hookimpl = pluggy.HookimplMarker("frame")
_hookspec = pluggy.HookspecMarker("frame")


@dataclass(frozen=True)
class Entry:
    """A component or a phantom, imported from `target` ("module:object") when it is first used.

    `kind` is a stage (initialiser, detector, regulariser, constraint, quantifier) or "phantom".
    """

    kind: str
    name: str
    target: str
    summary: str


class Hooks:
    @_hookspec
    def frame_entries(self) -> Iterable[Entry]:
        """The plugin's components and phantoms."""
        raise NotImplementedError

    @_hookspec
    def frame_pipelines(self) -> Iterable[Path]:
        """The plugin's pipeline files; each is known by its name without `.toml`."""
        raise NotImplementedError

    @_hookspec
    def frame_weights(self) -> Path:
        """The folder of the plugin's trained weights."""
        raise NotImplementedError
