"""Steady flow through a tree of tubes, and from it a virtual fractional flow reserve. Units are SI inside."""

from dataclasses import dataclass

import numpy as np

from frame_coronary.quantification.lesions import Disease

PASCALS_PER_MMHG = 133.322
ML_MIN_PER_M3_S = 6e7
_MM = 1e-3
# A vessel gives no flow to unseen branches until its reference has tapered by this much.
_SLACK = 1.05


@dataclass(frozen=True)
class Blood:
    viscosity: float = 3.5e-3
    density: float = 1056.0

    def friction(self, radii_mm: np.ndarray, along_mm: np.ndarray) -> np.ndarray:
        """Poiseuille's resistance of each step, in Pa s / m3."""
        inverse = (radii_mm * _MM) ** -4.0
        return 8 * self.viscosity / np.pi * np.diff(along_mm) * _MM * (inverse[1:] + inverse[:-1]) / 2

    def jet_loss(self, flow: float, radii_mm: np.ndarray, along_mm: np.ndarray, reference_mm: float) -> float:
        """The pascals that a stenosis costs beyond Poiseuille's.

        The jet loses (u_throat - u_reference)^2 rho / 2 as it widens (Borda and Carnot). Its flat profile costs a
        further share of that in the throat, by Shah's (1978) friction factor for the entrance of a pipe.
        """
        throat = radii_mm.min() * _MM
        speeds = flow / np.pi * (throat**-2 - (reference_mm * _MM) ** -2)
        length = np.trapezoid((radii_mm.min() / radii_mm) ** 4, along_mm) * _MM
        x = max(length * self.viscosity * np.pi / (4 * self.density * max(flow, 1e-18)), 1e-9)
        friction = 3.44 / np.sqrt(x) + (1.25 / (4 * x) + 16 - 3.44 / np.sqrt(x)) / (1 + 0.00021 / x**2)
        return float(self.density / 2 * max(speeds, 0) ** 2 * (1 + 4 * x * (friction - 16)))


@dataclass(frozen=True, eq=False)
class Flow:
    """At each point of the tree: the `flow` that reaches it and what it `drains`, in ml/min, and `ffr`."""

    flow: np.ndarray
    drains: np.ndarray
    ffr: np.ndarray


def solve_flow(disease: Disease, flow_at_3_mm: float, power: float, aortic_mmhg: float, venous_mmhg: float) -> Flow:
    """With the microcirculation fully open: it has the resistance that gives a healthy vessel its flow.

    That flow is `flow_at_3_mm` ml/min, scaled by the reference diameter to the `power`.
    """
    tree, blood = disease.tree, Blood()
    before = np.arange(len(tree.points)) - 1
    friction = np.zeros(len(before))
    for branch, own in zip(tree.branches, tree.numbers, strict=True):
        before[own[0]] = -1 if branch.parent is None else tree.numbers[branch.parent][-1]
        friction[own[1:]] = blood.friction(disease.radii[own], branch.along)
    driving = (aortic_mmhg - venous_mmhg) * PASCALS_PER_MMHG
    healthy = _healthy_flow(disease, flow_at_3_mm / ML_MIN_PER_M3_S * (disease.reference / 1.5) ** power, power)
    outlets = np.maximum(healthy - np.bincount(before + 1, healthy, len(before) + 1)[1:], 0) / driving

    guess = healthy
    for _ in range(100):
        resistance = friction.copy()
        for lesion in disease.lesions:
            own, through = lesion.extent, guess[lesion.throat]
            loss = blood.jet_loss(through, disease.radii[own], tree.from_root[own], disease.reference[lesion.throat])
            resistance[lesion.throat] += loss / through
        pressure, flow = _network(before, resistance, outlets, driving)
        if not disease.lesions or np.allclose(flow, guess, rtol=1e-6, atol=0):
            break
        guess = np.sqrt(flow * guess)
    ffr = (pressure / PASCALS_PER_MMHG + venous_mmhg) / aortic_mmhg
    return Flow(flow * ML_MIN_PER_M3_S, outlets * pressure * ML_MIN_PER_M3_S, ffr)


def _healthy_flow(disease: Disease, lawful: np.ndarray, power: float) -> np.ndarray:
    """Daughters share all that reaches their junction. What a taper sheds goes to branches too thin to be seen."""
    tree, flow = disease.tree, np.empty(len(lawful))
    for branch, own in zip(tree.branches, tree.numbers, strict=True):
        first = lawful[own[0]]
        if branch.parent is not None:
            # Past the confluence, where each daughter has its own size.
            past = {at: tree.numbers[at][:16][-1] for at in tree.children[branch.parent]}
            first = flow[tree.numbers[branch.parent][-1]] * lawful[own[:16][-1]] / lawful[list(past.values())].sum()
        flow[own] = np.minimum.accumulate(np.append(first, lawful[own[1:]] * _SLACK**power))
    return flow


def _network(
    before: np.ndarray, resistance: np.ndarray, outlets: np.ndarray, driving: float
) -> tuple[np.ndarray, np.ndarray]:
    """Pressures over the veins', and flows: conductances are summed from the tips up, then pressures run down."""
    parents, resistances, beyond = before.tolist(), resistance.tolist(), [*outlets.tolist(), 0.0]
    for at in reversed(range(len(parents))):
        beyond[parents[at]] += beyond[at] / (1 + resistances[at] * beyond[at])
    pressure = [driving] * len(beyond)
    for at, parent in enumerate(parents):
        pressure[at] = pressure[parent] / (1 + resistances[at] * beyond[at])
    return np.array(pressure[:-1]), np.multiply(pressure, beyond)[:-1]
