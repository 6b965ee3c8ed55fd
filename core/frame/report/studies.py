"""The pages of `frame compare` and `frame shape-model`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from frame.geometry import face_normals, rotation, unit
from frame.report.page import fill, picture
from frame.template import Template

_PLOTTED = {"dice": "Dice", "surface_mean_mm": "Mean surface error, mm", "hausdorff_mm": "Hausdorff distance, mm"}
_MODES_DRAWN, _DEVIATIONS = 3, (-2, 0, 2)
Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Section:
    title: str
    note: str
    picture: str = ""
    rows: Rows = ()


def comparison_page(cases: Rows, summary: Rows, method: str) -> str:
    sections = [
        Section("Summary", f"{method}. Mean ± SD; a refused case has a Dice of 0 and no distances.", rows=summary)
    ]
    pipelines = list(dict.fromkeys(row["pipeline"] for row in cases))
    for structure in dict.fromkeys(row["structure"] for row in cases):
        figure = Figure(figsize=(11, 1.2 + 0.5 * len(pipelines)), layout="constrained")
        own = [row for row in cases if row["structure"] == structure]
        for axes, (metric, label) in zip(figure.subplots(1, 3, sharey=True), _PLOTTED.items(), strict=True):
            values = [[r[metric] for r in own if r["pipeline"] == p and r.get(metric) is not None] for p in pipelines]
            axes.boxplot(values, orientation="horizontal", widths=0.6, showfliers=False)
            for place, points in enumerate(values, start=1):
                axes.plot(points, place + np.linspace(-0.2, 0.2, len(points)), ".", color="C0", alpha=0.6)
            axes.set_yticks(range(1, len(pipelines) + 1), pipelines, parse_math=False)
            axes.set(xlabel=label, ylim=(len(pipelines) + 0.6, 0.4))
        sections.append(Section(structure, "Each point is a case.", picture(figure)))
    return fill("study", "Frame: pipelines compared", sections=sections)


def shape_model_page(template: Template, curves: Mapping[str, Sequence[float]], fits: Rows) -> str:
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    for axes, (name, values) in zip(figure.subplots(1, 3), curves.items(), strict=True):
        axes.plot(np.arange(len(values)) + 1, values, "o-")
        axes.set(title=name.replace("_", ", ").capitalize(), xlabel="Modes", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    quality = (
        "Compactness is the share of the variance that the modes hold. Generalisation is the mean vertex error in "
        "rebuilding shapes left out of the model. Specificity is the mean vertex distance from random shapes to the "
        "nearest given one. Position, orientation and size are taken out first."
    )
    rounded = [{key: f"{cell:.3g}" if isinstance(cell, float) else cell for key, cell in row.items()} for row in fits]
    sections = [
        Section("Quality", quality, picture(figure)),
        Section("Modes", "Two standard deviations to either side of the mean.", picture(_modes(template))),
        Section("Fit", "From each corresponding mesh to the shape that it stands for.", rows=rounded),
    ]
    return fill("study", "Frame: shape model", sections=sections)


def _modes(template: Template) -> Figure:
    modes, faces = template.modes[:_MODES_DRAWN], template.assembly.faces
    figure, view = Figure(figsize=(11, 2.8 * len(modes)), layout="constrained"), rotation([-0.6, 0.2, 0])
    for number, row in enumerate(figure.subplots(len(modes), len(_DEVIATIONS), squeeze=False)):
        for axes, amount in zip(row, _DEVIATIONS, strict=True):
            vertices = (template.assembly.vertices + amount * modes[number]) @ view.T
            back_to_front = faces[np.argsort(vertices[faces, 2].mean(axis=1))]
            light = 0.25 + 0.75 * np.abs(unit(face_normals(vertices, back_to_front))[:, 2:])
            axes.add_collection(
                PolyCollection(list(vertices[back_to_front, :2]), color=light * [0.9, 0.55, 0.5], linewidth=0.2)
            )
            half = 0.62 * template.size_mm
            axes.set(xlim=(-half, half), ylim=(-half, half), aspect=1, title=f"Mode {number + 1}, {amount:+d} SD")
            axes.set_axis_off()
    return figure
