"""The limbs of a junction, and their end sections (Wang 2011, section 4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from frame_coronary.quantification.branches import Branch, children_of, split
from frame_coronary.quantification.centring import cross_sections, shared_sections
from frame_coronary.quantification.wall import Sections, Wall

# How many radii past the confluence a round section is looked for.
_SEARCH_RADII = 4.0


@dataclass(frozen=True, eq=False)
class Limb:
    """A branch as seen from a junction, so `outward` starts there. Its point number `end` has the end section."""

    number: int
    incoming: bool
    outward: Branch
    sections: Sections
    end: int

    def replaced(self, branches: list[Branch], head: Branch, up_to_mm: float) -> Branch:
        """The branch with `head` in place of its first `up_to_mm`."""
        rest = self.outward.along > up_to_mm + 1e-6
        points = np.vstack([head.points, self.outward.points[rest]])
        whole = replace(branches[self.number], points=points, radii=np.append(head.radii, self.outward.radii[rest]))
        return (whole.reversed() if self.incoming else whole).evened()


def limbs_of(wall: Wall, branches: Sequence[Branch], parent: int, circularity: float) -> list[Limb]:
    """Of the junction at the end of `parent`, which comes first."""
    numbers = [parent, *children_of(branches)[parent]]
    outward = [branches[parent].reversed(), *(branches[number] for number in numbers[1:])]
    reach = 12 * max(branch.radii[0] for branch in outward)
    heads = [replace(one, points=one.points[one.along < reach], radii=one.radii[one.along < reach]) for one in outward]
    heads = [head if len(head.points) > 2 else whole for head, whole in zip(heads, outward, strict=True)]
    limbs = []
    for number, branch, head, shared in zip(numbers, outward, heads, split(shared_sections(heads), heads), strict=True):
        sections = cross_sections(wall, [head])
        clear = int(np.append(shared[:-1], False).argmin())
        near = head.along[clear:] <= head.along[clear] + _SEARCH_RADII * head.radii[clear]
        roundness = np.minimum(sections.circularity[clear:][near], circularity)
        limbs.append(Limb(number, number == parent, branch, sections, max(clear + int(roundness.argmax()), 1)))
    return limbs
