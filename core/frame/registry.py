"""Everything that plugins offer, found through the entry-point group `frame`."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy

from frame.errors import InputError, unknown
from frame.hooks import API_VERSION, Entry, Hooks

KINDS = ("initialiser", "detector", "regulariser", "constraint", "quantifier", "reader", "phantom")
_HOOKS = {name for name in vars(Hooks) if name.startswith("frame_")}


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
    """A plugin that cannot be loaded is left out, and `refused` says why."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("frame")
        self._manager.add_hookspecs(Hooks)
        self.plugins: dict[str, Plugin] = {}
        self.refused: dict[str, str] = {}

    @property
    def problems(self) -> list[str]:
        return list(self.refused.values())

    def load_installed(self) -> None:
        # Frame's own come first, so that no other plugin can take their names.
        for point in sorted(entry_points(group="frame"), key=lambda p: (p.dist and p.dist.name != "frame-seg", p.name)):
            try:
                self.add(point.name, point.load(), point.dist.version if point.dist else None)
            except (Exception, SystemExit) as error:
                cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
                self.refused[point.name] = f"Plugin '{point.name}' was not loaded: {cause}"

    def add(self, name: str, module: object, version: str | None = None) -> None:
        """Register a module or object with `hookimpl` functions."""
        if name in self.plugins:
            raise InputError("Another plugin has that name.")
        try:
            self._manager.register(module, name)
            plugin = self._described(name, module, version)
            _check_entries(plugin)
            for other in self.plugins.values():
                for kind, taken in sorted(plugin.names() & other.names()):
                    raise InputError(f"The {kind} name '{taken}' belongs to the plugin '{other.name}'.")
        except BaseException:
            if self._manager.has_plugin(name):
                self._manager.unregister(name=name)
            raise
        self.plugins[name] = plugin

    def _described(self, name: str, module: object, version: str | None) -> Plugin:
        others = [other for _, other in self._manager.list_name_plugin() if other is not module]

        def ask(hook: str) -> Any:
            return next(iter(self._manager.subset_hook_caller(hook, others)()), None)

        # First, since another version's hooks would look misspelt.
        if (needed := ask("frame_api_version")) not in (None, API_VERSION):
            raise InputError(
                f"It needs version {needed!r} of Frame's API, but this Frame has version {API_VERSION}. "
                "Upgrade the older of the two."
            )
        hooks = {caller.name for caller in self._manager.get_hookcallers(module) or ()}
        for hook in sorted(hooks - _HOOKS):
            raise unknown("hook", hook, _HOOKS)
        for hook in sorted(_HOOKS & set(dir(module)) - hooks):
            raise InputError(f"Its function {hook} lacks the decorator @frame.hookimpl.")
        pipelines = {Path(path).stem: Path(path) for path in ask("frame_pipelines") or ()}
        weights = ask("frame_weights")
        return Plugin(name, version, tuple(ask("frame_entries") or ()), pipelines, weights and Path(weights))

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
        except (Exception, SystemExit) as error:
            raise InputError(f"The {kind} '{name}' of the plugin '{plugin.name}' failed to import: {error}") from error


def _check_entries(plugin: Plugin) -> None:
    """So that nothing which merely lists plugins can fail because of this one."""
    from frame.config.source import read

    seen = set()
    for entry in plugin.entries:
        if not (isinstance(entry, Entry) and all(isinstance(text, str) for text in vars(entry).values())):
            raise InputError("frame_entries must give a list of frame.Entry, each of four texts.")
        if entry.kind not in KINDS:
            raise unknown("kind of entry", entry.kind, KINDS)
        if entry.kind == "reader" and not re.fullmatch(r"(\.[a-z0-9_]+)+", entry.name):
            raise InputError(f"A reader's name is its files' suffix in lower case, such as .npz, not '{entry.name}'.")
        if (entry.kind, entry.name) in seen:
            raise InputError(f"It has two entries for the {entry.kind} '{entry.name}'.")
        seen.add((entry.kind, entry.name))
    for path in plugin.pipelines.values():
        read(path)


@cache
def registry() -> Registry:
    installed = Registry()
    installed.load_installed()
    return installed
