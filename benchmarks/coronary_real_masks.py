"""The real coronary mask, vmtk's aortic bifurcation, and the flow model against published experiments."""

import numpy as np
import pyvista
from scipy.spatial import KDTree

import frame
from common import DATA, Scores, require_data
from frame.geometry import nearest_on, tube_faces
from frame_coronary.quantification.flow import ML_MIN_PER_M3_S, PASCALS_PER_MMHG, Blood

VESSELS = DATA / "vessels"
# Model-labelled on three projections of the mask: a point far down each main artery, in LPS.
IMAGECAS_POINTS = {"LAD": (83, -236, 75), "LCx": (50, -138, 95), "RCA": (-5, -195, 62)}
# The FDA's benchmark nozzle (doi 10.17917/C78G69, a work of the US government): pascals lost between the pipes
# before and after it, by throat Reynolds number. Medians over laboratories, as a third party tabulated them.
NOZZLE = {
    "conical diffuser": {500: 224, 2000: 2976, 3500: 7311, 5000: 12999, 6500: 22190},
    "sudden expansion": {500: 390, 2000: 3226, 3500: 8199, 5000: 15142, 6500: 24330},
}


def straight_tube(scores):
    angles, along = np.meshgrid(np.linspace(0, 2 * np.pi, 96, endpoint=False), np.linspace(0, 80, 161))
    vertices = np.stack([1.5 * np.cos(angles), 1.5 * np.sin(angles), along], axis=-1).reshape(-1, 3)
    result = frame.measure("coronary", frame.Surface(vertices, tube_faces(161, 96)))
    exact = 8 * Blood.viscosity * 0.08 * result.tables["branches"][0]["inflow"] / ML_MIN_PER_M3_S / (np.pi * 0.0015**4)
    drop = (1 - result.measurements["ffr_min"].value) * 90 * PASCALS_PER_MMHG
    scores.at_most("Straight tube: pressure drop against Poiseuille's", 100 * abs(drop / exact - 1), 1, "%")


def nozzle(scores):
    """A 12 mm pipe, a cone of 20 degrees and a throat 4 mm wide and 40 mm long. Nothing was fitted to it."""
    blood, along = Blood(), np.linspace(-80, 30, 2201)
    radii = np.interp(along, [-40 - 4 / np.tan(np.radians(10)), -40, 0, 0.01], [6, 2, 2, 6])
    for outlet, losses in NOZZLE.items():
        ratios = []
        for reynolds, measured in losses.items():
            flow = reynolds * blood.viscosity * np.pi * 0.002 / (2 * blood.density)
            ratios.append(
                (flow * blood.friction(radii, along).sum() + blood.jet_loss(flow, radii, along, 6)) / measured
            )
            scores.note(f"FDA nozzle, {outlet}, Re {reynolds}: model over measured", ratios[-1])
        scores.note("  mean deviation", 100 * np.abs(np.subtract(ratios, 1)).mean(), "%")


def imagecas(scores):
    mask = frame.read_image(VESSELS / "imagecas-0001-coronary-mask.nii.gz")
    result = frame.measure("coronary", mask)
    mesh = result.findings.meshes["centrelines"]
    inside = mask.array[tuple(np.rint(mask.index(mesh.points)).astype(int).T[::-1])] > 0
    scores.at_least("ImageCAS: centreline points inside the mask", 100 * inside.mean(), 100, "%")
    distance, nearest = KDTree(mesh.points).query(mask.position(np.argwhere(mask.array)[:, ::-1]))
    beyond = distance - mesh.point_data["radius"][nearest]
    scores.note("  voxels within 1 mm of a centreline's tube", 100 * (beyond < 1).mean(), "%")
    scores.note("  the farthest voxel from one", beyond.max(), "mm")
    names = np.repeat(mesh.cell_data["name"], list(map(len, mesh.lines)))
    found = names[KDTree(mesh.points).query(list(IMAGECAS_POINTS.values()))[1]]
    scores.at_least("  LAD, LCx and RCA named rightly", (found == list(IMAGECAS_POINTS)).sum(), 3)
    rows = result.tables["branches"]
    leaving = sum(
        row["side_flow"] + row["outflow"] * all(one["parent"] != row["branch"] for one in rows) for row in rows
    )
    entering = sum(row["inflow"] for row in rows if row["parent"] is None)
    scores.at_most("  flow that is not conserved", 100 * abs(leaving / entering - 1), 0.01, "%")
    print("  Arteries:", ", ".join(dict.fromkeys(names)))


def aorta(scores):
    theirs = pyvista.read(VESSELS / "vmtk-aorta" / "aorta-centerline.vtp")
    for name in ("aorta-surface.vtp", "aorta-surface-open-ends.stl"):
        result = frame.measure("coronary", VESSELS / "vmtk-aorta" / name)
        mesh, (fork,) = result.findings.meshes["centrelines"], result.tables["bifurcations"]
        distance = np.min([nearest_on(mesh.points[line], theirs.points)[0] for line in mesh.lines], axis=0)
        away = np.linalg.norm(theirs.points - [fork[axis] for axis in "xyz"], axis=1) > fork["proximal_diameter"]
        scores.at_most(f"{name}: from vmtk's line, off the fork", distance[away].mean(), 0.5, "mm")


if __name__ == "__main__":
    scores = Scores()
    straight_tube(scores)
    nozzle(scores)
    require_data()
    imagecas(scores)
    aorta(scores)
    scores.finish()
