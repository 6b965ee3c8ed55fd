"""Centrelines, bifurcations and lesions on synthetic trees, given as masks of 0.4 mm voxels.

Each case is a left and a right tree, measured once healthy and once with up to five lesions of 30 to 80 %.
In a third of them the seams between branches are rounded. vmtk gets the healthy surfaces and their true ends.
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import coronary_vmtk as vmtk
import frame
from common import Scores
from frame.geometry import nearest_on, resampled, unit
from frame_coronary.phantom import paint
from frame_coronary.phantom.disease import with_lesions
from frame_coronary.phantom.free_tree import free_tree

# "Through a bifurcation" is within one parent diameter of the point where the axes meet.
ZONE_RADII = 2.0
MATCH_MM = 3.0


def zone_radii(tree):
    forks = [
        (tree.branches[one.parent], tree.origin_mm(n)) for n, one in enumerate(tree.branches) if one.parent is not None
    ]
    return ZONE_RADII * np.array([np.interp(at - 2, parent.along, parent.radii) for parent, at in forks])


def centreline_errors(tree, lines):
    """Distances to the true axes, along branches and through bifurcations. Where lines coincide they count once."""
    points = np.empty((0, 3))
    for line in (resampled(line, 0.2) for line in lines if len(line) > 1):
        points = np.vstack([points, line[KDTree(points).query(line)[0] > 0.11]])
    error = np.min([nearest_on(branch.points, points)[0] for branch in tree.lumen], axis=0)
    ends = [branch.points[-1] for branch in tree.lumen] + [one.points[0] for one in tree.lumen if one.parent is None]
    through = (cdist(points, tree.bifurcations()) < zone_radii(tree)).any(axis=1)
    # vmtk's lines run out to the surface at each end, which is not held against it.
    return error[~through & (cdist(points, ends).min(axis=1) > 3)], error[through]


def matches(found, true):
    distance = cdist(np.reshape(found, (-1, 3)), np.reshape(true, (-1, 3)))
    pairs = zip(*linear_sum_assignment(np.minimum(distance, 2 * MATCH_MM)), strict=True)
    return [pair for pair in pairs if distance[pair] < MATCH_MM]


def places(rows):
    return [[row[axis] for axis in "xyz"] for row in rows]


def measure(tree, seed, fit):
    mask = paint.mask(tree.lumen, paint.grid_around(tree.lumen, 0.4), fillet_mm=0.6 * (seed % 3 == 0))
    return frame.measure("coronary", mask, settings={"quantifiers.0.tube_fit": fit})


def score_shape(tree, result, tally):
    mesh = result.findings.meshes["centrelines"]
    along, through = centreline_errors(tree, [mesh.points[line] for line in mesh.lines])
    forks, true = places(result.tables["bifurcations"]), tree.bifurcations()
    paired = matches(forks, true)
    tally["along"] += along.tolist()
    tally["through"] += through.tolist()
    tally["fork error"] += [np.linalg.norm(forks[own] - true[other]) for own, other in paired]
    tally["forks missed"].append(len(true) - len(paired))
    tally["forks invented"].append(len(forks) - len(paired))
    names = np.repeat(mesh.cell_data["name"], list(map(len, mesh.lines)))
    for branch in tree.lumen[:3]:
        tally["misnamed"].append(names[cdist(branch.points[None, 120], mesh.points).argmin()] != branch.name)
    return through


def score_lesions(tree, result, tally):
    found, true = result.tables["lesions"], tree.lesion_rows()
    paired = {other: own for own, other in matches(places(found), places(true))}
    for number, row in enumerate(true):
        measured = found[paired[number]]["diameter_stenosis"] if number in paired else 0
        tally["at" if row["at_bifurcation"] else "away"].append(measured - row["diameter_stenosis"])
    tally["lesions missed"].append(len(true) - len(paired))
    tally["lesions invented"] += [
        n not in paired.values() and row["diameter_stenosis"] >= 25 for n, row in enumerate(found)
    ]


def vmtk_errors(tree, surface):
    def past(branch, end, inner):
        return branch.points[end] + branch.radii[end] * unit(branch.points[end] - branch.points[inner])

    members = defaultdict(list)
    for branch in tree.lumen:
        first = branch
        while first.parent is not None:
            first = tree.lumen[first.parent]
        members[first].append(past(branch, -1, -2))
    jobs = [
        (vmtk.piece_at(surface, one.points[0]), np.array([past(one, 0, 1), *tips])) for one, tips in members.items()
    ]
    return centreline_errors(tree, [line for lines, _ in vmtk.centrelines(jobs, False) for line in lines])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=50_000)
    parser.add_argument("--vmtk-cases", type=int, default=25)
    parser.add_argument("--tube-fit", default="segments")
    options = parser.parse_args()
    tally, scores = defaultdict(list), Scores()
    for number in range(options.cases):
        seed = options.first_seed + number
        rng = np.random.default_rng(seed)
        healthy = free_tree(rng)
        result = measure(healthy, seed, options.tube_fit)
        through = score_shape(healthy, result, tally)
        tally["healthy"].append(result.measurements["max_diameter_stenosis"].value)
        tally["graded"].append(result.measurements["cad_rads"].value is not None)
        tally["watertight"].append("flow_surface" in result.findings.meshes)
        if vmtk.PYTHON and number < options.vmtk_cases:
            theirs = vmtk_errors(healthy, result.model.surface("lumen"))
            for name, errors in zip(("vmtk along", "vmtk through", "beside vmtk"), (*theirs, through), strict=True):
                tally[name] += errors.tolist()
        diseased = with_lesions(healthy, rng, 5)
        result = measure(diseased, seed, options.tube_fit)
        score_shape(diseased, result, tally)
        score_lesions(diseased, result, tally)

    scores.at_most("Centreline error along branches", np.mean(tally["along"]), 0.1, "mm")
    scores.at_most("Centreline error through bifurcations", np.mean(tally["through"]), 0.2, "mm")
    if tally["vmtk through"]:
        scores.note("  vmtk, along branches", np.mean(tally["vmtk along"]), "mm")
        scores.note("  vmtk, through bifurcations", np.mean(tally["vmtk through"]), "mm")
        scores.at_most("  ours over vmtk's there", np.mean(tally["beside vmtk"]) / np.mean(tally["vmtk through"]), 0.5)
    else:
        print(vmtk.SKIPPED)
    scores.note(f"Position error of {len(tally['fork error'])} bifurcations", np.mean(tally["fork error"]), "mm")
    scores.at_most("Bifurcations missed", sum(tally["forks missed"]), 0)
    scores.at_most("Bifurcations invented", sum(tally["forks invented"]), 0)
    scores.note(f"Misnamed, of {len(tally['misnamed'])} main arteries", sum(tally["misnamed"]))
    for key, words in (("away", "away from"), ("at", "at")):
        scores.at_most(
            f"Stenosis error, {len(tally[key])} lesions {words} bifurcations", np.abs(tally[key]).mean(), 4, "pt"
        )
        scores.note("  bias", np.mean(tally[key]), "pt")
        scores.note("  worst", np.abs(tally[key]).max(), "pt")
    scores.note("Lesions missed (counted above as 0 %)", sum(tally["lesions missed"]))
    scores.note("Lesions of 25 % or more invented in diseased trees", sum(tally["lesions invented"]))
    scores.at_most("Healthy cases with a lesion of 25 % or more", sum(one >= 25 for one in tally["healthy"]), 0)
    scores.note("Healthy cases with any lesion", np.count_nonzero(tally["healthy"]))
    scores.note("Healthy cases with a CAD-RADS grade", sum(tally["graded"]))
    scores.note("Healthy cases with a flow surface", sum(tally["watertight"]))
    scores.finish()


if __name__ == "__main__":
    main()
