"""The attenuation of each tissue in one scan, which depends on where the contrast bolus has got to."""

from dataclasses import dataclass
from typing import Self

import numpy as np

BLOOD = 40.0
AIR = -1000.0


@dataclass(frozen=True)
class Tissues:
    """In Hounsfield units. `swirl` is the unevenness of contrast that has not yet mixed."""

    aorta: float
    left_atrium: float
    pulmonary: float
    right_ventricle: float
    right_atrium: float
    vena_cava: float
    swirl: float
    myocardium: float
    wall: float
    muscle: float
    liver: float
    fat: float
    lung: float

    @classmethod
    def random(cls, rng: np.random.Generator, aorta: float | None = None) -> Self:
        drawn = float(np.exp(rng.uniform(np.log(170), np.log(680))))
        aorta = drawn if aorta is None else aorta
        boost = aorta - BLOOD
        # Washed out by saline, level with the left heart, or still ahead of it.
        right = boost * rng.uniform(*[(0.08, 0.5), (0.6, 1.2), (1.1, 2.3)][rng.choice(3, p=[0.4, 0.35, 0.25])])
        right = min(right, 750)
        ventricle = right * rng.uniform(0.7, 1.15)
        atrium = ventricle * rng.uniform(0.7, 1.25)
        cava = atrium * rng.uniform(0.8, 1.4) if rng.random() < 0.5 else min(rng.uniform(2, 8) * boost, 2000)
        return cls(
            aorta=aorta,
            left_atrium=BLOOD + boost * rng.uniform(0.85, 1.12),
            pulmonary=BLOOD + right,
            right_ventricle=BLOOD + ventricle,
            right_atrium=BLOOD + atrium,
            vena_cava=BLOOD + cava,
            swirl=0.3 * rng.random() ** 2,
            myocardium=45 + min(boost * rng.uniform(0.1, 0.42), 105),
            wall=35 + min(boost * rng.uniform(0.02, 0.3), 70),
            muscle=rng.uniform(30, 65),
            liver=50 + min(boost * rng.uniform(0, 0.35), 70),
            fat=rng.uniform(-115, -45),
            lung=rng.uniform(-900, -720),
        )
