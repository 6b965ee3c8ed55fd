"""The report's figures: the tree, each artery's diameters, and with a scan its reformations."""

from collections.abc import Iterator, Mapping

import numpy as np

from frame import Curve, Figure, Heatmap, Image, Mesh, PlotFigure, SceneFigure
from frame.geometry import arc_length, even_steps, interpolate, resampled, rotation_minimising_frames, unit
from frame_coronary.quantification.flow import Flow
from frame_coronary.quantification.lesions import Disease

_MAIN = ("LAD", "LCx", "RCA")
_PIXEL_MM, _STRAIGHT_HALF_MM, _CURVED_MARGIN_MM = 0.25, 8.0, 12.0
_MOST_PROFILES, _MOST_REFORMED = 24, 6


def tree_figures(
    disease: Disease, flow: Flow | None, graded: bool, meshes: Mapping[str, Mesh], scan: Image | None
) -> list[Figure]:
    tree = disease.tree
    marks = {
        f"{number}: {100 * disease.stenosis[lesion.throat]:.0f} %": lesion.throat
        for number, lesion in enumerate(disease.lesions, 1)
    }
    labels = {name: tree.along(route) for name, route in tree.arteries.items() if "." not in name}
    points = {name: tree.points[own[2 * len(own) // 3]] for name, own in labels.items()}
    points |= {text: tree.points[at] for text, at in marks.items()}
    shown = {"centrelines": meshes["centrelines"]}
    figures: list[Figure] = [SceneFigure("Coronary tree", meshes=shown, points=points, see_through=("lumen",))]

    def urgency(course: list[int]) -> tuple[bool, float, float]:
        return not _is_main(disease, course), -disease.worst(tree.along(course)), -tree.length(course)

    courses = sorted(tree.courses, key=urgency)[:_MOST_PROFILES]
    figures += [_profile(disease, course, marks, graded) for course in courses]
    if flow:
        routes = {_title(disease, course): tree.through(course[0]) for course in courses[:_MOST_REFORMED]}
        curves = [Curve(name, tree.from_root[own], flow.ffr[own]) for name, own in routes.items()]
        caption = "A reduced-order model. It has not been validated against a pressure wire."
        figures.append(PlotFigure("Virtual FFR", "mm from the ostium", "FFR", curves, wide=True, caption=caption))
    for course in courses[:_MOST_REFORMED] if scan is not None else ():
        if scan is not None and (course is courses[0] or _is_main(disease, course) or urgency(course)[1]):
            figures += _reformations(disease, course, marks, scan)
    return figures


def _is_main(disease: Disease, course: list[int]) -> bool:
    return any(disease.tree.names.arteries[number] in _MAIN for number in course)


def _title(disease: Disease, course: list[int]) -> str:
    return " and ".join(dict.fromkeys(disease.tree.names.arteries[number] for number in course))


def _profile(disease: Disease, course: list[int], marks: Mapping[str, int], graded: bool) -> PlotFigure:
    tree, own = disease.tree, disease.tree.along(course)
    along = tree.from_root[own]
    curves = [Curve("Lumen", along, 2 * disease.radii[own])]
    if graded:
        curves.append(Curve("Reference", along, 2 * disease.reference[own], "dashed"))
    if len(forks := [tree.numbers[number][-1] for number in course[:-1]]):
        curves.append(Curve("Side branches", tree.from_root[forks], 2 * disease.radii[forks], "points"))
    named = {text: (tree.from_root[at], 2 * disease.radii[at]) for text, at in marks.items() if at in own}
    return PlotFigure(f"{_title(disease, course)}: diameter", "mm from the ostium", "mm", curves, named, from_zero=True)


def _reformations(disease: Disease, course: list[int], marks: Mapping[str, int], scan: Image) -> Iterator[PlotFigure]:
    tree, title = disease.tree, _title(disease, course)
    route = tree.through(course[0])
    line = resampled(tree.points[route], _PIXEL_MM)
    blood = max(float(np.median(scan.sample(line, fill=0))), 100)
    window, length = (-200.0, 1.8 * blood + 100), float(tree.from_root[route[-1]])
    throats = {text: at for text, at in marks.items() if at in route}

    across = np.arange(-_STRAIGHT_HALF_MM, _STRAIGHT_HALF_MM + 1e-6, _PIXEL_MM)
    frames = rotation_minimising_frames(line)
    for axis, turn in enumerate(("", ", turned by 90°")):
        values = scan.sample(line + across[:, None, None] * frames[..., axis], fill=window[0])
        heatmap = Heatmap(values, (0, length, -_STRAIGHT_HALF_MM, _STRAIGHT_HALF_MM), window)
        named = {text: (tree.from_root[at], _STRAIGHT_HALF_MM / 2) for text, at in throats.items()}
        heading = f"{title}: straightened{turn}"
        yield PlotFigure(heading, "mm from the ostium", "mm", marks=named, heatmap=heatmap, same_scale=True, wide=True)

    # A sheet of parallel lines through the artery, unrolled. They run the way that is least often along it.
    spread = np.linalg.svd(line - line.mean(axis=0), full_matrices=False)[2]
    ruling = unit(spread[1] + spread[2])
    height = (line - line[0]) @ ruling
    trace = line - np.outer(height, ruling)
    unrolled = arc_length(trace)
    rows = np.arange(height.min() - _CURVED_MARGIN_MM, height.max() + _CURVED_MARGIN_MM, _PIXEL_MM)
    columns = interpolate(even_steps(unrolled[-1], _PIXEL_MM), unrolled, trace)
    values = scan.sample(columns + rows[:, None, None] * ruling, fill=window[0])
    places = {text: round(tree.from_root[at] / length * (len(line) - 1)) for text, at in throats.items()}
    named = {text: (unrolled[at], height[at] + _STRAIGHT_HALF_MM / 2) for text, at in places.items()}
    heatmap = Heatmap(values, (0, float(unrolled[-1]), float(rows[0]), float(rows[-1])), window)
    yield PlotFigure(f"{title}: curved", "mm", "mm", marks=named, heatmap=heatmap, same_scale=True, wide=True)
