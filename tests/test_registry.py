from types import ModuleType

import numpy as np
import pytest

import frame
from frame.batches.lists import Scan
from frame.batches.scans import find_scans
from frame.registry import Registry, registry
from frame.testing import registered


def plugin(*entries, hook="frame_entries"):
    module = ModuleType("plugin")
    setattr(module, hook, frame.hookimpl(lambda: list(entries)))
    return module


def test_everything_shipped_comes_through_entry_points_and_imports():
    installed = registry()
    assert {"core", "aortic_root"} <= set(installed.plugins)
    assert not installed.problems
    for owner in installed.plugins.values():
        for entry in owner.entries:
            target, _ = installed.load(entry.kind, entry.name)
            assert getattr(target, "stage", "phantom") == entry.kind
            assert all(field.description for field in getattr(target, "model_fields", {}).values())
    for name in installed.pipelines:
        assert frame.Pipeline.load(name).weights(complete=not name.startswith("generic"))


HOOK = "import frame\n@frame.hookimpl\ndef {}():\n    return {}\n"
BROKEN = {
    "crashes": ("raise RuntimeError('no luck')", "RuntimeError: no luck"),
    "exits": ("raise SystemExit(3)", "SystemExit"),
    "future": (HOOK.format("frame_api_version", 2) + HOOK.format("frame_new_hook", 0), "needs version 2"),
    "misspelt": (HOOK.format("frame_entry", "[]"), "Did you mean 'frame_entries'"),
    "undecorated": ("def frame_entries():\n    return []", "lacks the decorator"),
    "thief": (HOOK.format("frame_entries", "[frame.Entry('detector', 'edge', 'a:b', '')]"), "to the plugin 'core'"),
    "tuples": (HOOK.format("frame_entries", "[('detector', 'x')]"), "frame.Entry"),
    "lost": (HOOK.format("frame_pipelines", "['lost.toml']"), "lost.toml cannot be read"),
    "core": ("", "Another plugin has that name"),
}


def test_each_broken_plugin_is_reported_by_name_and_the_rest_load(tmp_path, monkeypatch):
    sources = {name: source for name, (source, _) in BROKEN.items()} | {"sound": HOOK.format("frame_api_version", 1)}
    for name, source in sources.items():
        (tmp_path / f"plugin_{name}.py").write_text(source)
    info = tmp_path / "broken-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[frame]\n" + "".join(f"{name} = plugin_{name}\n" for name in sources))
    monkeypatch.syspath_prepend(tmp_path)
    fresh = Registry()
    fresh.load_installed()
    assert set(fresh.refused) == set(BROKEN)
    for name, (_, words) in BROKEN.items():
        assert fresh.refused[name].startswith(f"Plugin '{name}' was not loaded") and words in fresh.refused[name]
    assert {"sound", "core", "aortic_root"} <= set(fresh.plugins)
    assert fresh.load("detector", "edge")[1].name == "core"


def read_npz(path):
    with np.load(path) as arrays:
        return frame.Image(arrays["voxels"], arrays["grid"])


def test_a_plugin_adds_a_reader(tmp_path):
    np.savez(tmp_path / "a.npz", voxels=np.ones((2, 3, 4)), grid=np.diag([1, 2, 3, 1]))
    (tmp_path / "b.npz").write_text("damaged")
    with registered(plugin(frame.Entry("reader", ".npz", f"{__name__}:read_npz", "")), "arrays"):
        assert frame.inspect(tmp_path / "a.npz")["volumes"][0]["spacing"] == [1, 2, 3]
        assert [scan.name for scan in find_scans([tmp_path], tmp_path / "out", Scan())] == ["a", "b"]
        with pytest.raises(frame.InputError, match="plugin 'arrays' cannot read"):
            frame.read_image(tmp_path / "b.npz")


def test_a_taken_name_or_a_misspelt_hook_is_refused():
    fresh, entry = Registry(), frame.Entry("detector", "mine", "nowhere:Nothing", "")
    fresh.add("first", plugin(entry))
    with pytest.raises(frame.InputError, match="belongs to the plugin 'first'"):
        fresh.add("second", plugin(entry))
    with pytest.raises(frame.InputError, match=r"hook 'frame_entry'\. Did you mean 'frame_entries'"):
        fresh.add("third", plugin(hook="frame_entry"))
    fresh.add("fourth", plugin())
    assert list(fresh.plugins) == ["first", "fourth"]
    with pytest.raises(frame.InputError, match="plugin 'first' failed to import"):
        fresh.load("detector", "mine")
