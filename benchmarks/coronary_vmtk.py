"""vmtk as a peer. It lives in an environment of its own, whose interpreter FRAME_VMTK_PYTHON names:

python3.12 -m venv ../vmtk && ../vmtk/bin/pip install vmtk && export FRAME_VMTK_PYTHON=../vmtk/bin/python
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from frame import Surface
from frame.geometry import directed_edges, pieces, without_unused

PYTHON = os.environ.get("FRAME_VMTK_PYTHON")
SKIPPED = "vmtk skipped: set FRAME_VMTK_PYTHON to the interpreter of an environment that has it."


def piece_at(surface: Surface, point: np.ndarray) -> Surface:
    """vmtk takes one tree at a time."""
    piece = pieces(directed_edges(surface.faces), len(surface.vertices))
    own = piece == piece[np.linalg.norm(surface.vertices - point, axis=1).argmin()]
    return Surface(*without_unused(surface.vertices, surface.faces[own[surface.faces[:, 0]]]))


def centrelines(jobs: list[tuple[Surface, np.ndarray]], branches: bool) -> list[tuple[list[np.ndarray], float]]:
    """For each surface with its ends, root first: a line from the root to each other end, and the seconds taken."""
    arrays = {"count": len(jobs), "branches": branches}
    for number, (surface, ends) in enumerate(jobs):
        arrays |= {f"vertices{number}": surface.vertices, f"faces{number}": surface.faces, f"ends{number}": ends}
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "jobs.npz"), Path(folder, "results.npz")
        np.savez(given, **arrays)
        worker = Path(__file__).with_name("coronary_vmtk_worker.py")
        subprocess.run([PYTHON, worker, given, found], check=True, stdout=subprocess.DEVNULL)
        with np.load(found) as results:
            return [
                (np.split(results[f"points{n}"], results[f"starts{n}"][1:-1]), float(results[f"seconds{n}"]))
                for n in range(len(jobs))
            ]
