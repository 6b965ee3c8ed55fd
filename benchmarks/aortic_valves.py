"""How often aortic_nn says that a valve is not tricuspid, on 40 unseen phantoms of each kind. About 5 minutes."""

import numpy as np

from aortic_phantoms import runs
from common import Scores


def flagged(seeds, bicuspid):
    results = (result for _, result in runs(seeds, bicuspid=bicuspid, size_mm=[80] * 3))
    return np.mean([result is None or any("tricuspid" in flag for flag in result.flags) for result in results])


if __name__ == "__main__":
    scores = Scores()
    scores.at_least("bicuspid valves flagged", flagged(range(1200, 1240), True), 0.9)
    scores.at_most("tricuspid valves flagged", flagged(range(1240, 1280), False), 0.05)
    scores.finish()
