"""`frame batch` under `kill -9` at random moments: no partial result, and the same cohort.csv in the end.

The pipeline is the tests' quickest, so that most kills fall into the writing of results. Half of the rounds replace
the results of another configuration.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from common import Scores

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
import ball_plugin  # noqa: E402

CASES, ROUNDS, KILLS = 200, 2, 15


def is_partial(folder: Path) -> bool:
    """Whether result.json stands beside missing or empty files, or beside those of another run."""
    result = json.loads((folder / "result.json").read_bytes())
    if not all((folder / name).is_file() and (folder / name).stat().st_size for name in result["files"]):
        return True
    return (
        f"ball_volume,{result['measurements']['ball_volume']['value']},"
        not in (folder / "measurements.csv").read_text()
    )


def last_change(records: Path) -> int:
    return max((path.stat().st_mtime_ns for path in records.glob("*.json")), default=0)


def kill_midway(command: list[str], records: Path, rng: np.random.Generator) -> bool:
    """The batch, its workers or all of them, soon after a case has finished. Whether there was anything to kill."""
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    before = last_change(records)
    while process.poll() is None and last_change(records) == before:
        time.sleep(0.02)
    time.sleep(rng.uniform(0, 0.1))
    if process.poll() is not None:
        return False
    workers = process.children()
    for one in ([process], [*workers, process], [process, *workers])[rng.integers(3)]:
        one.kill()
    process.wait()
    while any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
        time.sleep(0.01)
    return True


def main() -> None:
    scores, rng = Scores(), np.random.default_rng(9)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        pipeline = ball_plugin.install(scratch)
        os.environ["PYTHONPATH"] = os.pathsep.join([name, str(TESTS)])
        for number in range(CASES):
            ball_plugin.write_scan(scratch / "in" / f"{number}.nii.gz", 3 + number % 4)

        def command(output: str, scale: int) -> list[str]:
            options = ["--no-report", "--workers", "2", "--set", f"initialiser.scale={scale}"]
            arguments = ["--pipeline", str(pipeline), str(scratch / "in"), "-o", str(scratch / output), *options]
            return [sys.executable, "-m", "frame", "batch", *arguments]

        out, kills, partial, between, differing = scratch / "out", 0, 0, 0, 0
        for scale in range(1, ROUNDS + 1):
            for _ in range(KILLS):
                kills += kill_midway(command("out", scale), out / ".frame-batch" / "cases", rng)
                folders = [folder for folder in out.glob("[0-9]*") if folder.is_dir()]
                between += sum(not (folder / "result.json").exists() for folder in folders)
                partial += sum(is_partial(folder) for folder in folders if (folder / "result.json").exists())
            for output in ("out", f"calm{scale}"):
                subprocess.run(command(output, scale), check=True, stdout=subprocess.DEVNULL)
            differing += (out / "cohort.csv").read_bytes() != (scratch / f"calm{scale}" / "cohort.csv").read_bytes()
        scores.at_least("kills", kills, 10)
        scores.at_most("partial results", partial, 0)
        scores.note("folders caught between two results, without a result.json", between)
        scores.at_most("tables that differ from an undisturbed run's", differing, 0)
        scores.at_most("drafts left in the end", len(list(out.rglob(".frame-draft-*"))), 0)
    scores.finish()


if __name__ == "__main__":
    main()
