from types import ModuleType

import pluggy
import pytest

import frame
from frame.registry import Registry, registry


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


def test_a_plugin_that_fails_on_import_is_reported_and_the_rest_load(tmp_path, monkeypatch):
    (tmp_path / "broken_plugin.py").write_text("raise RuntimeError('no luck')")
    info = tmp_path / "broken-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[frame]\nbroken = broken_plugin\n")
    monkeypatch.syspath_prepend(tmp_path)
    fresh = Registry()
    fresh.load_installed()
    assert fresh.problems == ["Plugin 'broken' was not loaded: RuntimeError: no luck"]
    assert "aortic_nn" in fresh.pipelines


def test_a_taken_name_or_a_misspelt_hook_is_refused():
    fresh, entry = Registry(), frame.Entry("detector", "mine", "nowhere:Nothing", "")
    fresh.add("first", plugin(entry))
    with pytest.raises(frame.InputError, match="belongs to the plugin 'first'"):
        fresh.add("second", plugin(entry))
    with pytest.raises(pluggy.PluginValidationError, match="frame_entry"):
        fresh.add("third", plugin(hook="frame_entry"))
    fresh.add("fourth", plugin())
    assert list(fresh.plugins) == ["first", "fourth"]
    with pytest.raises(frame.InputError, match="plugin 'first' failed to import"):
        fresh.load("detector", "mine")
