import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
from filelock import FileLock

import ball_plugin
import frame
from ball_plugin import ABSENT, BUG, DOUBTFUL, FATAL, SLOW, write_scan
from frame.batches import local, work
from frame.files import atomic
from frame.registry import registry


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "site"), str(Path(__file__).parent)]))
    monkeypatch.setenv("BALL_MARK", str(tmp_path / "mark"))
    registry().add("ball", ball_plugin, "1.0")
    yield ball_plugin.install(tmp_path / "site")
    registry().remove("ball")


@pytest.fixture
def segmented(monkeypatch):
    """Runs the cases in this process, which is quicker, and lists the scans that were segmented."""
    monkeypatch.setattr(local, "run_locally", lambda job, scans, *_: ((one, work.do_case(job, one)) for one in scans))
    sides, run = [], frame.run

    def counted(pipeline, image, **options):
        sides.append(round(np.cbrt((image.array > 0).sum())))
        return run(pipeline, image, **options)

    monkeypatch.setattr(frame, "run", counted)
    return sides


def table(folder):
    return {row["case"]: row for row in csv.DictReader((folder / "cohort.csv").read_text("utf-8").splitlines())}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def test_a_bad_case_or_a_killed_worker_fails_alone(cli, pipeline, tmp_path):
    for name, behaviour in {"a": 0, "b_fatal": FATAL, "bug": BUG, "none": ABSENT, "z_doubt": DOUBTFUL}.items():
        write_scan(tmp_path / "in" / f"{name}.nii.gz", 4, behaviour)
    write_scan(tmp_path / "in" / "more" / "a.nii.gz", 5)
    (tmp_path / "in" / "=cut.nii.gz").write_bytes(b"\x1f\x8b")
    out = tmp_path / "out"
    outcome = cli("batch", "--pipeline", pipeline, tmp_path / "in", "-o", out, "--workers", 2, "--no-report")
    assert (outcome.status, "7 cases: 2 ok, 1 to review, 4 failed." in outcome.out) == (1, True)
    rows = table(out)
    assert [float(rows[name]["ball_volume"]) for name in ("in_a", "more_a")] == pytest.approx([64, 125])
    reasons = {"b_fatal": "killed by signal 9", "bug": "Unexpected KeyError", "none": "No ball.", "cut": "cut short"}
    for name, words in reasons.items():
        assert (rows[name]["status"], rows[name]["ball_volume"], words in rows[name]["reason"]) == ("failed", "", True)
    assert rows["cut"]["input"] == "'=cut.nii.gz"
    assert sorted(path.parent.name for path in out.glob("*/result.json")) == ["in_a", "more_a", "z_doubt"]
    page = (out / "index.html").read_text("utf-8")
    assert re.findall(r">(ok|review|failed)</span>", page) == ["review"] + ["failed"] * 4 + ["ok"] * 2
    assert "<b>Doubt" not in page and "Secret" not in page
    assert all((out / link).exists() for link in re.findall(r'href="([^"]+)"', page))


def test_a_rerun_does_only_what_changed(pipeline, segmented, tmp_path):
    scans = [write_scan(tmp_path / "in" / f"{side}.nii.gz", side, ABSENT * (side == 6)) for side in (3, 4, 5, 6)]
    out, model = tmp_path / "out", tmp_path / "model"

    def again(**options):
        segmented.clear()
        frame.batch(pipeline, tmp_path / "in", out, **{"report": False, **options})
        return segmented

    assert again() == [3, 4, 5, 6]
    first = (out / "cohort.csv").read_bytes()
    assert again() == []
    write_scan(scans[0], 3)
    (out / "4" / "ball.vtp").unlink()
    (out / "4" / "mine.txt").write_text("mine")
    assert again() == [4]
    assert (out / "cohort.csv").read_bytes() == first
    times = scans[2].stat()
    os.utime(write_scan(scans[2], 7), ns=(times.st_atime_ns, times.st_mtime_ns))
    assert again() == [7]
    assert again(settings={"initialiser.scale": 2}) == [3, 4, 7, 6]
    assert float(table(out)["4"]["ball_volume"]) == pytest.approx(128)
    for value in (1, 2):
        frame.Weights([model]).save("some", {"value": np.array([value])}, {})
        assert (len(again(model=model)), len(again(model=model))) == (4, 0)
    assert len(again(model=model, overwrite=True)) == 4
    scans[1].write_bytes(b"now damaged")
    again(model=model)
    assert [path.name for path in (out / "4").iterdir()] == ["mine.txt"]
    assert (out / ".frame-batch" / "outdated" / "4" / "result.json").exists()


def test_a_folder_in_use_or_with_other_files_is_respected(pipeline, segmented, tmp_path):
    scan, out = write_scan(tmp_path / "a.nii.gz"), tmp_path / "out"
    out.mkdir()
    (out / "cohort.csv").write_text("mine")
    for overwrite, words in ((False, "--overwrite"), (True, "did not write")):
        with pytest.raises(frame.InputError, match=words):
            frame.batch(pipeline, scan, out, overwrite=overwrite)
    (out / "cohort.csv").rename(out / "mine.csv")
    assert frame.batch(pipeline, scan, out, overwrite=True, report=False).counts == {"ok": 1}
    assert (out / "mine.csv").read_text() == "mine"
    with FileLock(out / ".frame-batch" / "lock"), pytest.raises(frame.InputError, match="Another batch"):
        frame.batch(pipeline, scan, out)


def test_an_exchange_of_files_killed_at_any_step_is_undone(tmp_path, monkeypatch):
    def write(folder, text):
        with atomic.output_folder(folder, "index.json", overwrite=True) as draft:
            (draft / "a").write_text(text)
            (draft / text).write_text(text)
            (draft / "index.json").write_text(json.dumps({"files": ["a", text]}))

    for steps in range(6):
        write(folder := tmp_path / str(steps), "old")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            left, rename = iter(range(steps)), Path.rename

            def dying(source, target, left=left, rename=rename):
                if next(left, None) is None:
                    raise KeyboardInterrupt
                return rename(source, target)

            # A killed process cleans nothing up.
            patch.setattr(Path, "rename", dying)
            patch.setattr(atomic, "_undo", lambda *_: None)
            patch.setattr(atomic.shutil, "rmtree", lambda *_, **__: None)
            write(folder, "new")
        assert (folder / "index.json").exists() == (steps == 0)
        atomic.remove_drafts(folder)
        assert sorted(path.name for path in folder.iterdir()) == ["a", "index.json", "old"]
        assert (folder / "a").read_text() == "old"


def test_a_killed_batch_leaves_no_worker_and_resumes(pipeline, segmented, tmp_path):
    for side in (3, 4, 5):
        write_scan(tmp_path / "in" / f"{side}.nii.gz", side, SLOW * (side == 4))
    out, mark = tmp_path / "out", tmp_path / "mark"
    arguments = ["batch", "--pipeline", pipeline, tmp_path / "in", "-o", out, "--workers", "1", "--no-report"]
    with subprocess.Popen([sys.executable, "-m", "frame", *arguments]) as process:
        try:
            worker = psutil.Process(int(wait_for(lambda: mark.exists() and mark.read_text())))
        finally:
            process.kill()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 20)
    assert sorted(path.name for path in out.iterdir()) == [".frame-batch", "3"]
    cohort = frame.batch(pipeline, tmp_path / "in", out, report=False)
    assert (segmented, cohort.kept, cohort.counts) == ([4, 5], 1, {"ok": 3})


def test_a_dask_cluster_survives_a_killed_worker(pipeline, segmented, tmp_path):
    pytest.importorskip("distributed")
    for side in range(3, 9):
        write_scan(tmp_path / "in" / f"{side}.nii.gz", side, {4: SLOW, 7: ABSENT}.get(side, 0))
    mark, described = tmp_path / "mark", tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(module, *arguments):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)]))
            stack.callback(process.kill)
            return process

        local_only = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        start("dask", "scheduler", *local_only, "--port", 0, "--scheduler-file", described)
        address = json.loads(wait_for(lambda: described.exists() and described.read_text()))["address"]
        options = (*local_only, "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path)
        workers = [start("dask", "worker", address, *options).pid for _ in range(2)]
        arguments = (tmp_path / "in", "-o", tmp_path / "out", "--scheduler", address, "--no-report")
        batch = start("frame", "batch", "--pipeline", pipeline, *arguments)
        busy = int(wait_for(lambda: mark.exists() and mark.read_text()))
        assert busy in workers
        os.kill(busy, signal.SIGKILL)
        assert batch.wait(120) == 1
    frame.batch(pipeline, tmp_path / "in", tmp_path / "here", report=False)
    assert table(tmp_path / "out") == table(tmp_path / "here")
    assert [row["status"] for row in table(tmp_path / "out").values()].count("ok") == 5
