"""Both coronary pipelines on unseen phantoms, and `coronary` on the ImageCAS tree's shape drawn into one.

Usage: coronary_phantoms.py [COUNT [PIPELINE]]. Phantoms are kept in build/, since each takes 15 s to draw.
"""

import pickle
import sys
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

import frame
from common import BUILD, DATA, Scores
from frame.geometry import affine, fit_similarity, transform
from frame.nn import resample
from frame_coronary.phantom.chest import Patient, angiography

FIRST_SEED, COUNT = 4000, 30
HOST_SEED = 3000
MASK = DATA / "vessels" / "imagecas-0001-coronary-mask.nii.gz"


def phantom(seed: int) -> frame.Phantom:
    path = BUILD / "coronary" / f"{seed}.pickle"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(frame.phantom("coronary", seed)))
        path.with_suffix(".part").replace(path)
    return pickle.loads(path.read_bytes())


def dice(model: frame.Model, truth: np.ndarray, image: frame.Image) -> float:
    found = frame.label_image(model, image).array > 0
    return 2 * np.count_nonzero(found & truth) / (np.count_nonzero(found) + np.count_nonzero(truth))


def hd95(found: frame.Surface, true: frame.Surface) -> float:
    """Between vertices, which overstates it by up to their spacing of 0.3 mm. Both ways pooled."""
    rng = np.random.default_rng(0)
    pairs = ((found.vertices, true.vertices), (true.vertices, found.vertices))
    return np.quantile([cKDTree(other).query(rng.choice(one, 5000))[0] for one, other in pairs], 0.95)


def score(pipeline: str, case: frame.Phantom) -> dict[str, list[float]]:
    """A refusal counts as nothing found, and a lesion that is not reported within 4 mm as 0 %."""
    lines, lesions = case.meshes["centrelines"], case.tables["lesions"]
    wide = lines.points[lines.point_data["radius"] > 0.75]
    true = np.array([row["diameter_stenosis"] for row in lesions])
    try:
        result = frame.run(pipeline, case.image)
    except frame.AnatomyError as refusal:
        print(refusal)
        return {
            "dice": [0],
            "hd95": [np.inf],
            "centreline": [0],
            "error": list(true),
            "severe": [0] * (true > 50).sum(),
        }
    rows = result.tables["lesions"]
    places, reported = ([[row[axis] for axis in "xyz"] for row in own] for own in (lesions, rows))
    near = np.linalg.norm(np.reshape(places, (-1, 1, 3)) - np.reshape(reported, (1, -1, 3)), axis=2) < 4
    sizes = np.array([row["diameter_stenosis"] for row in rows])
    found = (near * sizes).max(axis=1, initial=0)
    return {
        "dice": [dice(result.model, frame.label_image(case.truth, case.image).array > 0, case.image)],
        "hd95": [hd95(result.model.surface("lumen"), case.truth.surface("lumen"))],
        "centreline": [(result.model.structures["lumen"].signed_distance(wide) < 0.1).mean()],
        "error": list(np.abs(found - true)),
        "severe": list(1.0 * (found[true > 50] > 0)),
        "invented": [(sizes[~near.any(axis=0)] >= 50).sum()],
    }


def imagecas() -> float:
    """The mask keeps its size, and is turned so that its ostia lie by the phantom's. It displaces what it meets."""
    mask, rng = frame.read_image(MASK), np.random.default_rng(0)
    ostia = np.array(list(frame.measure("coronary", mask).landmarks.values()))
    patient = Patient.random(HOST_SEED, 420)
    inside = mask.position(np.argwhere(mask.array)[:, ::-1])
    usual = np.vstack([branch.points for branch in patient.tree(rng).branches]).mean(axis=0)
    pose = fit_similarity(np.vstack([ostia, inside.mean(axis=0)]), np.vstack([patient.necks[:, 0], usual]))
    turn = pose[:3, :3] / np.cbrt(np.linalg.det(pose[:3, :3]))
    pose = affine(turn, patient.necks[:, 0].mean(axis=0) - turn @ ostia.mean(axis=0))
    # Each tree then shifts onto its own ostium.
    trees, shifts = ndimage.label(mask.array, np.ones((3, 3, 3)))[0], patient.necks[:, 0] - transform(pose, ostia)
    names = [trees[tuple(np.rint(mask.index(inside[cKDTree(inside).query(at)[1]])).astype(int)[::-1])] for at in ostia]
    truth = []

    def draw(grid: np.ndarray, shape: np.ndarray) -> np.ndarray:
        canvas, size = patient.background(grid, shape).array, tuple(shape.tolist())
        lumen = np.zeros_like(canvas)
        for name, shift in zip(names, shifts, strict=True):
            own = frame.Image((trees == name).view(np.uint8), affine(shift=shift) @ pose @ mask.affine)
            np.maximum(lumen, resample(own, grid, size, "hounsfield").numpy(), out=lumen)
        aorta = resample(patient.aorta, grid, size, "hounsfield").numpy()
        bed = ndimage.maximum_filter(lumen > 0.5, 7) & ((aorta > 1) | (aorta < -100))
        canvas[bed] = canvas[bed].clip(patient.hu.fat, patient.hu.myocardium)
        truth.append((lumen > 0.5) & ((aorta > 0) | (aorta < -100)))
        return canvas + lumen * (patient.hu.aorta - canvas)

    points = np.vstack([transform(pose, inside), patient.chest.truth.surface("root").vertices])
    centre, scanner = (points.min(axis=0) + points.max(axis=0)) / 2, replace(angiography(rng), noise_hu=25)
    image = scanner.scan(draw, rng, centre, np.ptp(points, axis=0) + 36, centre, patient.chest.vena_cava)
    return dice(frame.run("coronary", image).model, truth[0], image)


def main() -> None:
    count, scores = int(sys.argv[1]) if sys.argv[1:] else COUNT, Scores()
    for pipeline in (sys.argv[2:] or ("coronary", "coronary_levelset")) if count else ():
        pooled: dict[str, list[float]] = {}
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            own = score(pipeline, phantom(seed))
            print(pipeline, seed, {name: np.round(values, 3).tolist() for name, values in own.items()}, flush=True)
            pooled = {name: pooled.get(name, []) + own.get(name, []) for name in pooled | own}
        mean = {name: float(np.mean(values)) for name, values in pooled.items()}
        scores.at_least(f"{pipeline}: Dice", mean["dice"], 0.92 if pipeline == "coronary" else 0.82)
        if pipeline == "coronary":
            scores.at_most("coronary: HD95, mean", mean["hd95"], 1, "mm")
            scores.note("coronary: HD95, median", np.median(pooled["hd95"]), "mm")
            scores.at_least("coronary: centreline wider than 1.5 mm found", 100 * mean["centreline"], 95, "%")
            scores.at_most(f"coronary: error of {len(pooled['error'])} stenoses", mean["error"], 7, "pts")
            scores.at_least(f"coronary: found of {len(pooled['severe'])} over 50 %", 100 * mean["severe"], 95, "%")
        else:
            scores.note(f"{pipeline}: error of {len(pooled['error'])} stenoses", mean["error"], "pts")
        scores.note(f"{pipeline}: invented lesions of 50 % or more, a scan", mean["invented"])
    if MASK.exists() and (count == 0 or not sys.argv[1:]):
        scores.at_least("coronary: Dice on the ImageCAS tree's shape", imagecas(), 0.88)
    scores.finish()


if __name__ == "__main__":
    main()
