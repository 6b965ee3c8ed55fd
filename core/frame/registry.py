"""Everything that plugins offer, found through the entry-point group `frame`."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy

from frame.errors import InputError, unknown
from frame.hooks import Entry, Hooks

KINDS = ("initialiser", "detector", "regulariser", "constraint", "quantifier", "reader", "phantom")


@dataclass(frozen=True)
class Plugin:
    name: str
    version: str | None
    entries: tuple[Entry, ...]
    pipelines: dict[str, Path]
    weights: Path | None

    def names(self) -> set[tuple[str, str]]:
        return {(entry.kind, entry.name) for entry in self.entries} | {("pipeline", name) for name in self.pipelines}


class Registry:
    """A plugin that cannot be loaded is left out, and `problems` says why."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("frame")
        self._manager.add_hookspecs(Hooks)
        self.plugins: dict[str, Plugin] = {}
        self.problems: list[str] = []

    def load_installed(self) -> None:
        # Frame's own come first, so that no other plugin can take their names.
        for point in sorted(entry_points(group="frame"), key=lambda p: (p.dist and p.dist.name != "frame-seg", p.name)):
            try:
                self.add(point.name, point.load(), point.dist.version if point.dist else None)
            except Exception as error:
                self.problems.append(f"Plugin '{point.name}' was not loaded: {type(error).__name__}: {error}")

    def add(self, name: str, module: object, version: str | None = None) -> None:
        """Register a module or object with `hookimpl` functions."""
        self._manager.register(module, name)
        try:
            self._manager.check_pending()
            others = [other for _, other in self._manager.list_name_plugin() if other is not module]

            def ask(hook: str) -> Any:
                return next(iter(self._manager.subset_hook_caller(hook, others)()), None)

            pipelines = {path.stem: path for path in ask("frame_pipelines") or ()}
            plugin = Plugin(name, version, tuple(ask("frame_entries") or ()), pipelines, ask("frame_weights"))
            for entry in plugin.entries:
                if entry.kind not in KINDS:
                    raise unknown("kind of entry", entry.kind, KINDS)
            for other in self.plugins.values():
                for kind, taken in sorted(plugin.names() & other.names()):
                    raise InputError(f"The {kind} name '{taken}' belongs to the plugin '{other.name}'.")
        except Exception:
            self._manager.unregister(module)
            raise
        self.plugins[name] = plugin

    def remove(self, name: str) -> None:
        self._manager.unregister(name=name)
        del self.plugins[name]

    @property
    def pipelines(self) -> dict[str, tuple[Path, Plugin]]:
        return {name: (path, p) for p in self.plugins.values() for name, path in p.pipelines.items()}

    def entries(self, kind: str) -> dict[str, tuple[Entry, Plugin]]:
        return {e.name: (e, p) for p in self.plugins.values() for e in p.entries if e.kind == kind}

    def load(self, kind: str, name: str) -> tuple[Any, Plugin]:
        """The object behind an entry, and the plugin that it came from."""
        entries = self.entries(kind)
        if name not in entries:
            raise InputError(" ".join([str(unknown(kind, name, entries)), *self.problems]))
        entry, plugin = entries[name]
        try:
            return resolve_name(entry.target), plugin
        except Exception as error:
            raise InputError(f"The {kind} '{name}' of the plugin '{plugin.name}' failed to import: {error}") from error


@cache
def registry() -> Registry:
    installed = Registry()
    installed.load_installed()
    return installed
