"""The coronary quantifier: measures a lumen, and decides how far the figures can be trusted."""

from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field

from frame import AnatomyError, Context, Findings, Image, InputError, Mesh, Model, Quantifier, Weights
from frame_coronary.quantification import measurements, tables
from frame_coronary.quantification.bifurcations import Bifurcations
from frame_coronary.quantification.branches import lineage
from frame_coronary.quantification.calibre import calibre_of
from frame_coronary.quantification.centrelines import JunctionFit, first_centrelines, fitted_centrelines
from frame_coronary.quantification.figures import tree_figures
from frame_coronary.quantification.flow import Flow, solve_flow
from frame_coronary.quantification.flow_surface import NoFlowSurface, flow_surface
from frame_coronary.quantification.given import ROOT_HINT
from frame_coronary.quantification.grading import cad_rads, doubts
from frame_coronary.quantification.lesions import Disease, find_lesions
from frame_coronary.quantification.names import name_arteries
from frame_coronary.quantification.plaque import plaque_of
from frame_coronary.quantification.segment_fit import fit_segments
from frame_coronary.quantification.skeleton import NO_VESSEL
from frame_coronary.quantification.topology import Topology
from frame_coronary.quantification.tree import MeasuredTree
from frame_coronary.quantification.tube_fit import fit_tubes
from frame_coronary.quantification.wall import Wall, warm_up_kernels
from frame_coronary.root import OSTIA

_HEADLINE = ("max_diameter_stenosis", "cad_rads", "ffr_min", "lesion_count", "total_length", "bifurcation_count")
# A lumen must be this many times as long as its radius, and its tubes must account for this share of its volume.
_SLENDER, _EXPLAINED = 4.0, 0.5
# Some of its sections must be at least this round.
_ROUND = 0.6
_MOST_HANDLES = 500
# The flow law is for coronary arteries, which are never wider.
_WIDEST_MM = 9.0
_AT_OSTIUM_MM = 8.0
# Finer voxels only sample the scanner's blur more often.
_SHARPEST_CT_MM = 0.4


class Coronary(Quantifier):
    """Centrelines, bifurcations, lesions, plaque and virtual FFR of the structure `lumen`."""

    tube_fit: Literal["segments", "ellipses", "circles"] = Field(
        "segments", description="Through bifurcations: overlapping segments, Wang's elliptical tube, or his baseline."
    )
    circularity: float = Field(0.9, gt=0, le=1, description="How round a tube's end sections must be.")
    shortest_branch_mm: float = Field(3.0, ge=0.5, le=50, description="How far a branch must stand out from a wall.")
    longest_gap_mm: float = Field(6.0, ge=0, le=30, description="The longest gap in a lumen that is bridged.")
    least_stenosis: float = Field(15.0, ge=5, le=90, description="The per cent of diameter from which a lesion counts.")
    least_reference_mm: float = Field(1.5, ge=0, description="Thinner vessels are not graded.")
    thickest_slice_mm: float = Field(1.0, gt=0, description="Thicker slices give no stenosis and no FFR.")
    flow_at_3_mm: float = Field(130.0, gt=0, le=2000, description="Hyperaemic ml/min in a healthy artery 3 mm wide.")
    flow_power: float = Field(3.0, ge=2, le=3, description="Flow scales with diameter to this power; 3 is Murray's.")
    aortic_mmhg: float = Field(90.0, ge=40, le=200, description="Mean aortic pressure in hyperaemia.")
    venous_mmhg: float = Field(5.0, ge=0, le=30, description="The pressure that the heart muscle drains to.")

    def warm_up(self, weights: Weights) -> None:
        warm_up_kernels()

    def quantify(self, model: Model, context: Context) -> Findings:
        if "lumen" not in model.structures:
            raise InputError("The coronary quantifier needs a structure named lumen.")
        if not len((surface := model.surface("lumen")).faces):
            raise AnatomyError("No coronary artery was found.")
        wall, scan = Wall(surface), context.image if context.has_scan else None
        tree, notes = self._tree(wall, model, context)
        disease = find_lesions(tree, self.least_stenosis / 100, self.least_reference_mm)
        if ungraded := self._too_coarse(context):
            context.flag(ungraded)
            disease = replace(disease, lesions=[], radii=tree.calibre.radii)
        reasons = [*doubts(disease, scan), *_astray(tree, model)]
        if 2 * disease.reference.max() < self.least_reference_mm:
            reasons.append(f"No vessel is {self.least_reference_mm:g} mm wide, so none is graded.")
        for reason in reasons:
            context.flag(reason)

        too_wide = 2 * disease.reference.max() > _WIDEST_MM
        no_flow = ungraded or ("The vessel is too wide for a coronary artery's flow law." if too_wide else None)
        flow = None if no_flow else self._flow(disease)
        plaques = [plaque_of(lesion, disease, wall, scan) if scan else None for lesion in disease.lesions]
        values = {
            **measurements.stenosis_measurements(disease, ungraded, bool(reasons)),
            **measurements.flow_measurements(disease, flow, no_flow, self.least_reference_mm),
            **measurements.shape_measurements(disease),
            **(measurements.plaque_measurements(plaques, ungraded) if scan else {}),
        }
        if values["cad_rads"].value is not None:
            notes.append(f"The CAD-RADS stenosis grade is {cad_rads(disease)}.")
        if flow:
            notes.append("FFR comes from a reduced-order model, and has not been validated against a pressure wire.")

        forks = Bifurcations(wall, disease, self.circularity)
        lesions = enumerate(zip(disease.lesions, plaques, strict=True), 1)
        rows = {
            "lesions": [tables.lesion_row(number, one, disease, flow, plaque) for number, (one, plaque) in lesions],
            "bifurcations": forks.rows(not ungraded),
            "branches": tables.branch_rows(disease, flow, not ungraded),
        }
        meshes: dict[str, Mesh] = {"centrelines": tables.centreline_mesh(disease, flow, not ungraded)}
        if forks.junctions:
            meshes["reference_surfaces"] = forks.reference_surfaces(self.tube_fit == "circles")
        try:
            meshes["flow_surface"], openings = flow_surface(wall, tree)
            rows["boundaries"] = tables.boundary_rows(openings, disease, flow)
        except NoFlowSurface as reason:
            notes.append(f"No surface for a flow solver was written, since {reason}.")
        return Findings(
            values,
            {name: tables.rounded(own) for name, own in rows.items()},
            partial(tree_figures, disease, flow, not ungraded, meshes, scan),
            _HEADLINE,
            meshes,
            _ostia(tree, model),
            notes,
            tables.COLUMNS,
        )

    def centrelines(self, wall: Wall, ostia: dict[str, np.ndarray], resolution: float) -> Topology:
        fit: JunctionFit = fit_segments
        if self.tube_fit != "segments":
            fit = partial(fit_tubes, wall, resolution, self.tube_fit == "circles")
        first = first_centrelines(wall, ostia, resolution, self.shortest_branch_mm, self.longest_gap_mm)
        return fitted_centrelines(wall, first, resolution, fit, self.circularity)

    def _tree(self, wall: Wall, model: Model, context: Context) -> tuple[MeasuredTree, list[str]]:
        resolution = _resolution(wall, context)
        ostia = {name: at for name, at in model.landmarks.items() if name in OSTIA or name.startswith(ROOT_HINT)}
        # By Euler's formula, this counts the surface's handles less its pieces.
        if wall.mean_radius < 1e-3 or len(wall.faces) / 4 - len(wall.vertices) / 2 > _MOST_HANDLES:
            raise AnatomyError(NO_VESSEL)
        found = self.centrelines(wall, ostia, resolution)
        length = sum(branch.length for branch in found.branches)
        tubes = sum(np.pi * np.trapezoid(branch.radii**2, branch.along) for branch in found.branches)
        if tubes < _EXPLAINED * wall.volume or length <= _SLENDER * wall.mean_radius:
            raise AnatomyError(NO_VESSEL)
        if unused := [name for name in OSTIA if name in context.landmarks and name not in found.roots]:
            raise InputError(f"No vessel of its own starts near the landmark {unused[0]}. Is it RAS, but marked LPS?")
        names = name_arteries(found.branches, {name: first for name, first in found.roots.items() if name in OSTIA})
        tree = MeasuredTree(found.branches, calibre_of(wall, found.branches, resolution), names, resolution)
        if np.percentile(tree.calibre.circularity, 70) < _ROUND:
            raise AnatomyError(NO_VESSEL)
        for contact in found.contacts:
            place = tree.place(int(np.linalg.norm(tree.points - contact, axis=1).argmin()))
            context.flag(f"Two branches touch and form a loop ({place}). It was cut there; check the centrelines.")
        notes = [f"Loose pieces too short to measure were left out: {found.specks}."] if found.specks else []
        if any(name.startswith(ROOT_HINT) for name in ostia):
            notes.append("The segmentation holds the aorta, which was left out.")
        return tree, notes

    def _too_coarse(self, context: Context) -> str | None:
        grids = [context.image] if context.has_scan else []
        grids += [context.segmentation] if isinstance(context.segmentation, Image) else []
        thickness = max((grid.coarsest_mm for grid in grids), default=0.0)
        if thickness <= self.thickest_slice_mm + 1e-3:
            return None
        return f"The slices are {thickness:.3g} mm thick; stenosis and FFR need {self.thickest_slice_mm:g} mm or less."

    def _flow(self, disease: Disease) -> Flow:
        """With nothing known past a gap."""
        flow = solve_flow(disease, self.flow_at_3_mm, self.flow_power, self.aortic_mmhg, self.venous_mmhg)
        tree, unknown = disease.tree, np.zeros(len(flow.ffr), bool)
        for tip in tree.tips if tree.calibre.gap.any() else ():
            route = np.concatenate([tree.numbers[number] for number in lineage(tree.branches, tip)])
            unknown[route] |= np.logical_or.accumulate(tree.calibre.gap[route])
        return Flow(*(np.where(unknown, np.nan, values) for values in (flow.flow, flow.drains, flow.ffr)))


def _resolution(wall: Wall, context: Context) -> float:
    """The size of the voxels that the lumen came from. A mesh alone tells only how fine its triangles are."""
    if isinstance(context.segmentation, Image):
        return min(float(np.cbrt(context.segmentation.spacing.prod())), 1.0)
    if context.has_scan:
        return float(np.clip(np.cbrt(context.image.spacing.prod()), _SHARPEST_CT_MM, 1.0))
    edges = np.linalg.norm(np.subtract(*wall.vertices[wall.faces[:, :2].T]), axis=1)
    return float(np.clip(np.median(edges), 0.2, max(0.45, wall.mean_radius / 5)))


def _starts(tree: MeasuredTree) -> dict[str, np.ndarray]:
    return {name: tree.branches[first].points[0] for name, first in tree.names.roots.items()}


def _astray(tree: MeasuredTree, model: Model) -> list[str]:
    return [
        f"The lumen starts {distance:.0f} mm from {name}, so its first part may be occluded or left out."
        for name, start in _starts(tree).items()
        if (distance := np.linalg.norm(start - model.landmarks.get(name, start))) > _AT_OSTIUM_MM
    ]


def _ostia(tree: MeasuredTree, model: Model) -> dict[str, np.ndarray | None]:
    """Only those that an artery leaves."""
    starts = _starts(tree)
    return {name: model.landmarks.get(name, starts[name]) if name in starts else None for name in OSTIA}
