"""A stranger's way: `frame plugin new`, and the tutorial, each installed with pip into a folder of its own."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import frame
from frame.registry import Registry, registry

PAGE = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text("utf-8")
SESSIONS = re.findall(r"^```console\n(.*?)^```", PAGE, re.S | re.M)


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Runs the lines of a session in the docs."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")

    def install(folder):
        options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", "site"]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, folder], check=True)
        monkeypatch.syspath_prepend(tmp_path / "site")  # which also makes Python look at it afresh
        fresh, name = Registry(), Path(folder).name
        fresh.load_installed()
        assert not fresh.problems
        monkeypatch.setitem(registry().plugins, name, fresh.plugins[name])

    def run(session):
        for line in session.splitlines():
            program, *arguments = shlex.split(line)
            if program == "pip":
                install(arguments[-1])
            else:
                outcome = cli(*arguments)
                assert outcome.status == 0, outcome
        return outcome

    return run


def measurements(folder, name="result.json"):
    return {name: one["value"] for name, one in json.loads(Path(folder, name).read_bytes())["measurements"].items()}


def test_a_new_plugin_installs_runs_swaps_in_and_passes(cli, follow):
    assert "quantifier mine: ok" in follow(SESSIONS[0]).out
    assert len(re.findall(r"^  mine ", cli("list").out, re.M)) == 2
    assert measurements("out/own")["root_intensity"] == pytest.approx(
        measurements("out/swapped")["root_intensity"], 0.1
    )
    assert measurements("out/own")["root_intensity"] > 150
    runpy.run_path("mine/tests/test_frame_mine.py")["test_a_cube_has_its_own_intensity"]()


@pytest.mark.parametrize("name", ["edge", "aortic-nn", "seg", "../up", "1st", "a b", "here"])
def test_a_bad_or_taken_name_writes_nothing(cli, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("here").write_text("mine")
    assert cli("plugin", "new", name).status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["here"]


def test_the_tutorial_adds_an_anatomy_with_public_names_alone(follow):
    for name, text in re.findall(r"^```\w+ file=(\S+)\n(.*?)^```", PAGE, re.S | re.M):
        assert not re.search(r"(from|import) frame\.(?!geometry )", text)
        Path("bladder", name).parent.mkdir(parents=True, exist_ok=True)
        Path("bladder", name).write_text(text)
    follow(SESSIONS[1])
    height = measurements("truth", "truth.json")["height"]
    assert measurements("found")["height"] == pytest.approx(height, rel=0.02)
    assert frame.evaluate("found", "truth")["structures"]["bladder"]["dice"] > 0.98
    assert "<meter" in Path("found/report.html").read_text("utf-8")
    image = frame.read_image("truth/image.nii.gz")
    np.savez("scan.npz", voxels=image.array, matrix=image.affine)
    assert frame.run("bladder", "scan.npz").measurements["height"].value == pytest.approx(height, rel=0.02)
    assert frame.measure("bladder", "truth/labels.nii.gz").measurements["height"].value == pytest.approx(height, 0.03)
