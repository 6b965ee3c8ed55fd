"""What the benchmarks share: the real data, and a table of figures against their targets."""

import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

DATA = Path(os.environ.get("FRAME_DATA", Path(__file__).parents[2] / "shared" / "data"))
BUILD = Path(__file__).parents[1] / "build"
CHEST = DATA / "chest-ct"
CONTRAST_SCANS = (
    "lidc-0004",
    "lidc-0001.nii.gz",
    "lidc-0003.nii.gz",
    "r01-001.nii.gz",
    "totalseg-cta/ct.nii.gz",
)


def require_data() -> None:
    if not CHEST.is_dir():
        print("Skipped: the real scans were not found. Set FRAME_DATA to their folder.")
        sys.exit(0)


class Scores:
    """Prints each figure beside its target. `finish` exits 1 if any was missed."""

    def __init__(self) -> None:
        self.missed = 0

    def at_most(self, name: str, value: float, limit: float, unit: str = "") -> None:
        self._row(name, value, f"<= {limit:g}", unit, value <= limit)

    def at_least(self, name: str, value: float, limit: float, unit: str = "") -> None:
        self._row(name, value, f">= {limit:g}", unit, value >= limit)

    def between(self, name: str, value: float, low: float, high: float, unit: str = "") -> None:
        self._row(name, value, f"{low:g}..{high:g}", unit, low <= value <= high)

    def note(self, name: str, value: float, unit: str = "") -> None:
        print(f"{name:<62} {value:8.3f} {unit}", flush=True)

    def _row(self, name: str, value: float, target: str, unit: str, met: bool) -> None:
        self.missed += not met
        self.note(name, value, f"{unit:<4} {target:<8} {'met' if met else 'MISSED'}")

    def finish(self) -> None:
        sys.exit(1 if self.missed else 0)


def process(*arguments: object) -> tuple[float, float]:
    """Seconds and peak gigabytes of a Python process."""
    start = perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
