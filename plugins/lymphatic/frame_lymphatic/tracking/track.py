"""Following a vessel from one cross-section to the next, both ways from a seed."""

from dataclasses import dataclass, replace

import numpy as np

from frame.geometry import arc_length, basis, unit
from frame_lymphatic.rings import smoothed
from frame_lymphatic.tracking.outline import Outline
from frame_lymphatic.tracking.overview import Overview

STRIDE = 0.2
"""From one section to the next, in radii."""
_LONGEST_GAP = 8
_MOST_STARTS, _MOST_TRACKS = 20, 5
_FAINTEST = 0.08


@dataclass(frozen=True, eq=False)
class Track:
    """`exits` tells for each end whether the vessel leaves the stack there, and is not lost within it."""

    outlines: list[Outline]
    exits: tuple[bool, bool]

    @property
    def centres(self) -> np.ndarray:
        return np.array([outline.centre for outline in self.outlines])

    @property
    def seen(self) -> np.ndarray:
        return np.array([outline.seen for outline in self.outlines])

    @property
    def radius(self) -> float:
        return float(np.average([outline.radius for outline in self.outlines], weights=self.seen + 1e-6))

    @property
    def length(self) -> float:
        """Of the part in the stack."""
        return float(np.diff(arc_length(self.centres)) @ self.seen[1:])

    @property
    def strength(self) -> float:
        return float(np.average([outline.strength for outline in self.outlines], weights=self.seen + 1e-6))

    @property
    def worth(self) -> float:
        return self.strength * self.length * self.radius

    def axis(self) -> np.ndarray:
        return smoothed(self.centres, 2.0, self.seen**6)

    def holds(self, outline: Outline) -> bool:
        gaps = np.linalg.norm(self.centres - outline.centre, axis=1)
        radius = self.outlines[int(gaps.argmin())].radius
        return gaps.min() < radius and outline.radius < 1.1 * radius

    def apart_from(self, other: "Track") -> bool:
        gaps = np.linalg.norm(self.centres[:, None] - other.centres, axis=2).min(axis=1)
        return float(np.mean(gaps > other.radius + 0.5 * self.radius)) > 0.5


def find_tracks(overview: Overview) -> list[Track]:
    """The hollow things in the stack, the most wall first."""
    starts = [
        Outline.circle(seed.centre, seed.direction, seed.radius).fitted(overview, 1.5) for seed in overview.seeds()
    ]
    starts = [one.fitted(overview, 1.0).fitted(overview, 0.6) for one in sorted(starts, key=_promise)[-_MOST_STARTS:]]
    tracks: list[Track] = []
    for start in sorted(starts, key=_promise, reverse=True):
        known = any(track.holds(start) and all(track.exits) for track in tracks)
        if len(tracks) < _MOST_TRACKS and start.strength > _FAINTEST and start.seen > 0.5 and not known:
            track = _track(start, overview)
            minor = any(track.worth < 0.3 * other.worth for other in tracks)
            tracks.append(track if minor else _steadied(track, overview))
    tracks.sort(key=lambda track: -track.worth)
    for other in tracks[1:]:
        if other.worth > 0.25 * tracks[0].worth and (whole := _around_both(tracks[0], other, overview)):
            return [whole, *tracks]
    return tracks


def _promise(outline: Outline) -> float:
    return outline.strength * outline.seen**2 * outline.radius**0.5


def _around_both(best: Track, other: Track, overview: Overview) -> Track | None:
    """Where a valve fills a short stack, its two pockets are found, and they overlap as no two vessels could."""
    one = max(best.outlines, key=lambda outline: outline.strength * outline.seen**4)
    two = min(other.outlines, key=lambda outline: float(np.linalg.norm(outline.centre - one.centre)))
    gap = float(np.linalg.norm(one.centre - two.centre))
    if not 0.2 < gap / (one.radius + two.radius) < 0.8:
        return None
    start = Outline.circle((one.centre + two.centre) / 2, one.frame[:, 2], (gap + one.radius + two.radius) / 2.2)
    whole = _steadied(_track(start.fitted(overview, 1.0).fitted(overview, 0.6), overview), overview)
    return whole if whole.radius > 1.1 * best.radius and whole.strength > 0.75 * best.strength else None


def _steadied(track: Track, overview: Overview) -> Track:
    """Tracked again from its clearest section, now that the direction there is known."""
    if len(track.outlines) < 3:
        return track
    clearness = np.array([outline.strength * outline.seen**4 for outline in track.outlines])
    row = int(np.convolve(np.pad(clearness, 2), np.ones(5), "valid").argmax())
    start = track.outlines[row]
    frame = basis(np.gradient(track.axis(), axis=0)[row], start.frame[:, 0])
    return _track(replace(start, frame=frame).fitted(overview, 0.6).fitted(overview, 0.4), overview)


def _track(start: Outline, overview: Overview) -> Track:
    (back, left), (forth, right) = (_follow(start, overview, sign) for sign in (-1, 1))
    return Track([*back[::-1], start, *forth], (left, right))


def _follow(start: Outline, overview: Overview, sign: int) -> tuple[list[Outline], bool]:
    """The outlines after `start`, and whether the vessel was still hollow where most of it left the stack."""
    outlines: list[Outline] = []
    strengths, last, unsure, is_open = [start.strength], start, 0, True
    for count in range(2000):
        step = sign * STRIDE * last.radius
        expected = replace(last, centre=last.centre + step * last.frame[:, 2])
        found = expected.fitted(overview, 0.3)
        if found.seen < 0.12:
            return outlines[: None if is_open else len(outlines) - unsure], is_open
        if found.strength > max(0.25 * np.median(strengths[-10:]), _FAINTEST / 2):
            strengths.append(found.strength)
            turned = last.frame[:, 2] + 0.4 * found.seen**4 * (found.centre - expected.centre) / step
            last, unsure = replace(found, frame=basis(unit(turned), last.frame[:, 0])), 0
        else:
            found = last = replace(expected, contrast=found.contrast)
            unsure += 1
        outlines.append(found)
        is_open = not unsure if found.seen >= 0.55 else is_open
        looped = count > 15 and np.linalg.norm(found.centre - start.centre) < start.radius
        if unsure == _LONGEST_GAP or looped or not 0.3 < found.radius / start.radius < 3.5:
            break
    return outlines[: len(outlines) - unsure], is_open and last.seen < 0.55
