"""`frame batch` on many cases: its time beside that of reading and segmenting alone, and its memory.

The cases are the heart of lidc-0004, each shifted a little. Give a smaller number of cases for a quick look.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import frame
from common import CHEST, Scores, require_data
from frame.files.nifti import write_nifti

ROOT, HALF_MM = np.array([-3.7, 1.4, -173.8]), 65
ALONE = """
import sys, pathlib, frame
pipeline = frame.Pipeline.load("aortic_nn")
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    frame.run(pipeline, path)
"""


def write_cases(folder: Path, count: int) -> Path:
    folder.mkdir()
    scan, rng = frame.read_image(CHEST / "lidc-0004"), np.random.default_rng(8)
    for number in range(count):
        centre = ROOT + rng.uniform(-8, 8, 3)
        write_nifti(folder / f"{number:04}.nii.gz", scan.around([centre - HALF_MM, centre + HALF_MM]))
    return folder


def batch_command(cases: Path, output: Path, *options: str) -> list[str]:
    return [sys.executable, "-m", "frame", "batch", "--pipeline", "aortic_nn", str(cases), "-o", str(output), *options]


def watched(command: list[str]) -> tuple[float, float, np.ndarray]:
    """Seconds, CPU seconds, and the memory of the process with its children in MB, four times a second."""
    start, spent, memory = time.perf_counter(), sum(psutil.Process().cpu_times()[2:4]), []
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            memory.append(sum(one.memory_info().rss for one in (process, *process.children())) / 1e6)
        time.sleep(0.25)
    if process.returncode:
        sys.exit(f"{command[1:4]} ended with status {process.returncode}")
    return time.perf_counter() - start, sum(psutil.Process().cpu_times()[2:4]) - spent, np.array(memory)


def main() -> None:
    require_data()
    count, scores = int(sys.argv[1]) if len(sys.argv) > 1 else 200, Scores()
    with tempfile.TemporaryDirectory() as scratch:
        cases = write_cases(Path(scratch, "cases"), count)
        floor, floor_cpu, _ = watched([sys.executable, "-c", ALONE, str(cases)])
        scores.note(f"reading and segmenting {count} cases in one loop", floor, "s")
        for name, options in {"frame batch --no-report": ["--no-report"], "frame batch": []}.items():
            command = batch_command(cases, Path(scratch, name), *options)
            seconds, cpu, memory = watched(command)
            scores.note(name, seconds, "s")
            scores.at_most(f"{name}: time over the loop's", 100 * (seconds / floor - 1), 20, "%")
            scores.note(f"{name}: CPU time over the loop's", 100 * (cpu / floor_cpu - 1), "%")
            early, late = (np.median(part) for part in np.array_split(memory, 4)[1::2])
            scores.note(f"{name}: peak memory of all processes", memory.max(), "MB")
            scores.at_most(f"{name}: memory, last quarter over second", 100 * (late / early - 1), 5, "%")
        scores.note("frame batch again, with nothing to do", watched(command)[0], "s")
    scores.finish()


if __name__ == "__main__":
    main()
