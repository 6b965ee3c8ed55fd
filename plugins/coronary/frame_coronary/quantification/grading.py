"""The CAD-RADS stenosis grade, and the reasons to withhold it."""

import numpy as np

from frame import Image
from frame_coronary.quantification.lesions import Disease, runs
from frame_coronary.quantification.tree import MeasuredTree

# The least per cent of grades 1 to 4.
_GRADES = (1, 25, 50, 70)
# A main artery that is shorter has not been followed to its end.
_LEAST_LENGTH_MM = {"LAD": 60.0, "LCx": 30.0, "RCA": 50.0}
# An end this wide is blunt if it is also this share of its ostium, or if it ends a main artery that is not long.
_BLUNT_MM, _UNTAPERED, _LONG = 2.6, 0.7, 1.8


def cad_rads(disease: Disease) -> str:
    """0, 1, 2, 3, 4A or 4B. An occlusion cannot be told from a segmentation that stops, so there is no 5."""
    tree = disease.tree
    worst: dict[str, int] = {}
    for lesion in disease.lesions:
        territory = _territory(tree, int(tree.branch_of[lesion.throat]))
        worst[territory] = max(worst.get(territory, 0), round(100 * disease.stenosis[lesion.throat]))
    if worst.get("LM", 0) >= 50 or all(worst.get(name, 0) >= 70 for name in _LEAST_LENGTH_MM):
        return "4B"
    return ("0", "1", "2", "3", "4A")[np.searchsorted(_GRADES, max(worst.values(), default=0), side="right")]


def _territory(tree: MeasuredTree, number: int) -> str:
    name, parent = tree.names.arteries[number], tree.branches[number].parent
    if name in _LEAST_LENGTH_MM or parent is None or name == "LM":
        return name
    return "LAD" if tree.names.arteries[parent] == "LM" else _territory(tree, parent)


def missing_arteries(tree: MeasuredTree) -> dict[str, str]:
    """The main arteries that were not found, each with the reason to give."""
    return {name: f"The {name} was not found." for name in ("LM", *_LEAST_LENGTH_MM) if name not in tree.arteries}


def doubts(disease: Disease, scan: Image | None) -> list[str]:
    """Why the tree may be occluded or cut short."""
    tree, found = disease.tree, []
    if not tree.names.roots:
        found.append("The tree does not run as coronary arteries do, so its vessels are numbered and not named.")
    elif missing := [name for name in missing_arteries(tree) if name != "LM"]:
        found.append(f"Not found: {', '.join(missing)}. A missing artery may be occluded, or left out.")
    loose = [tree.names.arteries[root] for root in tree.roots if root not in tree.names.roots.values()]
    if loose and len(tree.roots) > 1:
        found.append(f"The lumen is in {len(tree.roots)} pieces. No ostium is known to feed {', '.join(loose)}.")
    found += [
        f"The lumen has a gap ({tree.place(gap[0])}), which was bridged. The artery may be occluded."
        for gap in runs(tree.calibre.gap)
    ]
    for course in tree.courses:
        tip, length = tree.numbers[course[-1]][-1], tree.length(course)
        least = max(_LEAST_LENGTH_MM.get(tree.names.arteries[number], 0) for number in course)
        width, name = 2 * disease.reference[tip], tree.artery_at(tip)
        untapered = width > _UNTAPERED * 2 * disease.reference[tree.through(course[0])[0]]
        if scan is not None and not scan.contains(tree.points[tip] + np.outer([-1, 1], np.full(3, width))).all():
            found.append(f"{name} runs out of the scan, so it is cut short.")
        elif length < least or (width > _BLUNT_MM and (untapered or length < _LONG * least)):
            found.append(f"{name} ends after {length:.0f} mm, {width:.1f} mm wide. It may be occluded or cut short.")
    return found
