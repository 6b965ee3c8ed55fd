"""One real CT, saved in every way of tests/exports.py and in all 48 axis orders, through `frame run`."""

import contextlib
import io
import itertools
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pydicom

import frame
from common import CHEST, Scores, require_data
from frame import geometry as g
from frame.cli import invoke
from frame.files.nifti import write_nifti

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from exports import CASES

SCAN, MEMORY_CAP = CHEST / "lidc-0004", 2 << 30


def arguments(source: Path, output: Path, options: dict) -> list[str]:
    chosen = [f"--{option}={value}" for option, value in options.items()]
    return ["run", "--pipeline", "aortic_nn", str(source), "-o", str(output), "--no-report", *chosen]


def run(source: Path, options: dict) -> tuple[int, str, dict]:
    """The exit status, the message and the measurements."""
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        try:
            with contextlib.redirect_stderr(message := io.StringIO()):
                invoke(arguments(source, Path(scratch), options))
        except SystemExit as stop:
            status = int(stop.code or 0)
        result = Path(scratch, "result.json")
        measurements = json.loads(result.read_bytes())["measurements"] if result.exists() else {}
    measurements.pop("cardiac_phase", None)  # which the file states
    return status, message.getvalue(), measurements


def worst(clean: dict, other: dict, least_degrees: float = 0) -> float:
    """The largest difference of a measurement, in percent of its value, or of `least_degrees` for a smaller angle."""
    changes = []
    for name, one in clean.items():
        a, b = one["value"], other.get(name, {}).get("value")
        least = max(least_degrees * (one["unit"] == "deg"), 1e-9)
        changes.append(0 if a == b else np.inf if None in (a, b) else 100 * abs(b - a) / max(abs(a), least))
    return max(changes)


def refusal_seconds(source: Path) -> float:
    """In a process of its own, under the memory cap."""
    start = perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "frame", *arguments(source, source.parent / "never", {})],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP)),
        capture_output=True,
    )
    return perf_counter() - start if done.returncode == 2 and b"Traceback" not in done.stderr else np.inf


def exports(scores: Scores, clean: dict) -> None:
    slices = sorted(map(pydicom.dcmread, SCAN.iterdir()), key=lambda one: float(one.ImagePositionPatient[2]))
    for one in slices:
        del one.PixelPaddingValue  # it holds for the stored values, which many cases change
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            source = case.make(slices, Path(scratch))
            status, message, measurements = run(source, case.options)
            if case.status:
                named = status == case.status and case.words in message and not measurements
                scores.at_least(f"{name[:48]}: exit {case.status}", named, 1)
            else:
                # A C-arm angle may be all but zero, and then a share of it means nothing.
                scores.at_most(f"{name[:48]}: change", worst(clean, measurements, least_degrees=20), 1, "%")
            if "claim" in name or "limit" in name:
                scores.at_most("  the whole command, under a cap of 2 GiB", refusal_seconds(source), 10, "s")


def orientations(scores: Scores, clean: dict) -> None:
    image, changes = frame.read_image(SCAN), []
    with tempfile.TemporaryDirectory() as scratch:
        for order, signs in itertools.product(itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)):
            array = image.array.T.transpose(order)[:: signs[0], :: signs[1], :: signs[2]]
            flipped = g.affine(np.array(signs), (np.array(signs) < 0) * (np.array(array.shape) - 1))
            write_nifti(
                path := Path(scratch, "ct.nii.gz"), frame.Image(array.T, image.affine[:, [*order, 3]] @ flipped)
            )
            changes.append(worst(clean, run(path, {})[2]))
    scores.at_most(f"{len(changes)} axis orders and flips: largest change", max(changes), 1, "%")


def main() -> None:
    require_data()
    scores, clean = Scores(), run(SCAN, {})[2]
    exports(scores, clean)
    orientations(scores, clean)
    scores.finish()


if __name__ == "__main__":
    main()
