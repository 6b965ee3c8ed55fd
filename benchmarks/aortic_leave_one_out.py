"""Trains briefly without each real scan in turn, and runs on the scan left out. About 15 minutes."""

import numpy as np

import frame
from common import BUILD, CHEST, DATA, Scores, require_data
from frame_aortic_root.anatomy import HINGES
from frame_aortic_root.training.real import labelled_points
from frame_aortic_root.training.recipe import CONTRAST_SCANS, Recipe

EFFORT = 0.12


def main() -> None:
    require_data()
    scores = Scores()
    for scan in CONTRAST_SCANS:
        weights = BUILD / "leave-one-out" / scan
        Recipe(DATA, BUILD / "training", leave_out=scan).train(weights, ["cnn_msl", "cnn"], EFFORT)
        found = frame.run("aortic_nn", CHEST / scan, model=weights).landmarks
        labelled = labelled_points()[scan]["landmarks"]
        offset = np.mean([np.subtract(found[name], labelled[name]) for name in HINGES], axis=0)
        scores.at_most(f"{scan}: annulus centre from the model-labelled one", np.linalg.norm(offset), 5, "mm")
    scores.finish()


if __name__ == "__main__":
    main()
