"""Palmer's tables 5.4 and 5.5 on 30 unseen phantoms. Name rows to run only those; all take about ten minutes."""

import sys
from collections import defaultdict

import numpy as np

import frame
from common import Scores
from frame.evaluation import overlap

METHODS = {
    "intensity": ("lymphatic_intensity", {}),
    "initial": ("lymphatic_mlp", {"phases.0.iterations": 0}),
    "mlp": ("lymphatic_mlp", {}),
    "lymphatic": ("lymphatic", {}),
}
TARGETS = {"lymphatic": (0.5, 2.7, 99), "mlp": (1.5, 5.4, 98)}
SEEDS, FIRST_LARGE = range(7000, 7030), 7020
COLUMNS = ("mean", "hausdorff", "area_overlap", "sensitivity", "specificity")


def phantom(seed: int) -> frame.Phantom:
    """The last ten have the thesis's radius, 160 voxels; half of those run along z, as his did."""
    if seed < FIRST_LARGE:
        return frame.phantom("confocal", seed)
    return frame.phantom("confocal", seed, radius_voxels=160, length_radii=1.6, along_z=seed % 2 == 0, max_turn=10)


def distances(found: frame.Model, true: frame.Model, wall: str) -> np.ndarray:
    """Both ways, from each wall's part in the stack to the other's surface."""
    pairs = ((found, true), (true, found))
    return np.abs(np.concatenate([b.uncut[wall].signed_distance(a.surface(wall).vertices[::2]) for a, b in pairs]))


def main() -> None:
    methods = {name: METHODS[name] for name in sys.argv[1:] or METHODS}
    rows, cases = defaultdict(list), defaultdict(list)
    for seed in SEEDS:
        case = phantom(seed)
        truth, voxel = frame.label_image(case.truth, case.image).array, case.image.spacing[0]
        for name, (pipeline, settings) in methods.items():
            try:
                result = frame.run(pipeline, case.image, settings=settings)
            except frame.AnatomyError as error:
                print(f"{seed} {name}: {error}")
                continue
            for wall, value in (("inner", 1), ("outer", 2)):
                gaps = distances(result.model, case.truth, wall) / voxel
                shares = overlap(*((labels > 0) & (labels <= value) for labels in (result.labels.array, truth)))
                rows[name, wall].append([seed, gaps.mean(), gaps.max(), *(100 * shares[key] for key in COLUMNS[2:])])
            found, true = ({key: one.value for key, one in side.measurements.items()} for side in (result, case))
            own = {key: 100 * abs(found[key] / true[key] - 1) for key in ("wall_thickness_mean", "inner_diameter_mean")}
            own |= {"large": seed >= FIRST_LARGE, "review": result.status != "ok"}
            own |= {
                "wall": true["wall_thickness_mean"] / voxel / 1e3,
                "valves": found["valve_count"] == true["valve_count"],
            }
            doubt = result.measurements["wall_thickness_mean"].uncertainty
            own["covered"] = abs(found["wall_thickness_mean"] - true["wall_thickness_mean"]) <= doubt
            if found["valve_count"] and true["valve_count"]:
                own["valve"] = abs(found["valve_position"] - true["valve_position"]) / true["outer_diameter_mean"]
            cases[name].append(own)
            print(
                seed,
                name,
                np.round([rows[name, wall][-1][1:3] for wall in ("inner", "outer")], 2).tolist(),
                own,
                file=sys.stderr,
            )

    for wall in ("inner", "outer"):
        print(f"\n{wall} wall | cases | " + " | ".join(COLUMNS))
        for name in methods:
            table = np.array(rows[name, wall])
            for title, part in (("all", table), ("thesis's size", table[table[:, 0] >= FIRST_LARGE])):
                cells = [f"{column.mean():.2f} ± {column.std(ddof=1):.2f}" for column in part.T[1:]]
                print(f"{name}, {title} | {len(part)} | " + " | ".join(cells))
    print()
    scores = Scores()
    for name in (name for name in methods if name in TARGETS):
        judge(scores, name, {wall: np.array(rows[name, wall]) for wall in ("inner", "outer")}, cases[name])
    scores.finish()


def judge(scores: Scores, name: str, tables: dict[str, np.ndarray], cases: list[dict]) -> None:
    mean, hausdorff, area = TARGETS[name]
    scores.at_least(f"{name}: phantoms measured", len(cases), len(SEEDS))
    scores.note(f"{name}: sent to review", sum(case["review"] for case in cases))
    for wall, table in tables.items():
        scores.at_most(f"{name}, {wall}: mean error", table[:, 1].mean(), mean, "vox")
        scores.at_most(f"{name}, {wall}: Hausdorff distance", table[:, 2].mean(), hausdorff, "vox")
        scores.note(f"{name}, {wall}: worst Hausdorff distance", table[:, 2].max(), "vox")
        scores.at_least(
            f"{name}, {wall}: overlap at the thesis's size", table[table[:, 0] >= FIRST_LARGE, 3].mean(), area, "%"
        )
    if name == "lymphatic":
        errors = np.array([case["wall_thickness_mean"] for case in cases])
        thin = np.array([case["wall"] < 4 for case in cases])
        scores.at_most("wall thickness: mean error", errors.mean(), 5, "%")
        scores.note("wall thickness: phantoms within 5 %", (errors <= 5).sum())
        scores.note(f"wall thickness: worst of {(~thin).sum()} walls of 4 voxels or more", errors[~thin].max(), "%")
        scores.note(f"wall thickness: worst of {thin.sum()} thinner walls", errors[thin].max(), "%")
        scores.note("wall thickness: within its stated uncertainty", sum(case["covered"] for case in cases))
        scores.note("inner diameter: worst error", max(case["inner_diameter_mean"] for case in cases), "%")
        scores.note("valves counted rightly", sum(case["valves"] for case in cases))
        valves = [case["valve"] for case in cases if "valve" in case]
        scores.note("valve position: median error, in outer diameters", np.median(valves))
        scores.note("valve position: worst error, in outer diameters", max(valves))


if __name__ == "__main__":
    main()
