"""Centrelines beside vmtk on the ImageCAS mask's two trees, the tube fit, and the whole command.

Both get the same surfaces. vmtk is also given the ends, which Frame has to find. Imports are timed for neither.
"""

import subprocess
import sys
import tempfile
from functools import partial
from time import perf_counter

import numpy as np

import coronary_vmtk as vmtk
import frame
from common import DATA, Scores, require_data
from frame_coronary.quantification.branches import children_of
from frame_coronary.quantification.calibre import calibre_of
from frame_coronary.quantification.limbs import limbs_of
from frame_coronary.quantification.segment_fit import fit_segments
from frame_coronary.quantification.tube_fit import fit_tubes
from frame_coronary.quantification.wall import Wall

MASK = DATA / "vessels" / "imagecas-0001-coronary-mask.nii.gz"
VOXEL_MM = 0.41


def timed(work, repeats=3):
    """The result, and the median seconds."""
    seconds = []
    for _ in range(repeats):
        start = perf_counter()
        result = work()
        seconds.append(perf_counter() - start)
    return result, float(np.median(seconds))


def trace(surface):
    wall = Wall(surface)
    branches = frame.component("quantifier", "coronary").centrelines(wall, {}, VOXEL_MM).branches
    calibre_of(wall, branches, VOXEL_MM)
    return wall, branches


def main():
    require_data()
    scores, result = Scores(), frame.measure("coronary", MASK)
    jobs, ours, fits = [], 0.0, {"segments": [], "ellipses": []}
    for ostium in ("ostium_left", "ostium_right"):
        surface = vmtk.piece_at(result.model.surface("lumen"), result.model.landmarks[ostium])
        (wall, branches), seconds = timed(partial(trace, surface))
        ours += seconds
        children = children_of(branches)
        tips = [branch.points[-1] for branch, own in zip(branches, children, strict=True) if not own]
        jobs.append((surface, np.array([branches[0].points[0], *tips])))
        for parent in (number for number, own in enumerate(children) if own):
            limbs = limbs_of(wall, branches, parent, 0.9)
            for name, fit in (("segments", fit_segments), ("ellipses", partial(fit_tubes, wall, VOXEL_MM, False))):
                fits[name].append(timed(partial(fit, limbs, []))[1] / len(children[parent]))
    scores.note(f"Centrelines and branches, {sum(len(job[0].vertices) for job in jobs)} vertices", ours, "s")
    if vmtk.PYTHON:
        theirs = sum(seconds for _, seconds in vmtk.centrelines(jobs, True))
        scores.note("  vmtk", theirs, "s")
        scores.at_least("  times faster than vmtk", theirs / ours, 5)
    else:
        print(vmtk.SKIPPED)
    for name, seconds in fits.items():
        scores.at_most(f"Tube fit for a branch, {name}", np.mean(seconds), 0.2, "s")
    with tempfile.TemporaryDirectory() as folder:
        call = [sys.executable, "-m", "frame", "measure", "--pipeline", "coronary", MASK, "-o", folder]
        run = partial(subprocess.run, [*call, "--no-report", "--overwrite"], check=True, capture_output=True)
        scores.at_most("Whole command with --no-report", timed(run)[1], 5, "s")
    scores.finish()


if __name__ == "__main__":
    main()
