"""What a slice says of the heartbeat. Classic CT has no required attribute for it, so each vendor differs."""

import math
import re

from frame.files.dicom.headers import VENDOR_PHASES, Attributes

_NUMBER = r"(\d+(?:\.\d+)?)"
_SIEMENS_OPTION = re.compile(rf"\bTP{_NUMBER}PC")
_VENDOR_VALUE = re.compile(rf"\s*{_NUMBER}\s*%?\s*")
# Not a range of phases, nor the strength of an iterative reconstruction or a share of the dose.
_PERCENTAGE = re.compile(rf"(?<![\d.]){_NUMBER}\s*%")
_OTHER_PERCENTAGE = re.compile(
    r"(?:[\d.]+\s*%?\s*(?:-|TO)|ASIR-?V?|\bAR|\bSS|DOSE)\W*[\d.]+\s*%|[\d.]+\s*%\s*(?:ASIR|DOSE)"
)
_GATING_WORDS = re.compile(r"(?<![A-Z])(?<!NON.)(?<!NO.)(?<!NOT.)(CG|PPG|ECG|EKG|GATED|CARDIAC)(?![A-Z])")
_PHASE_WORDS = re.compile(r"DIAST|SYST|PHASE|CARDIAC|GATED|E[CK]G|\bR-?R\b")


def is_gated(attributes: Attributes) -> bool:
    if "CardiacSynchronizationTechnique" in attributes:
        return attributes["CardiacSynchronizationTechnique"][0] not in ("NONE", "REALTIME")
    return (
        stated_phase(attributes) is not None
        or bool(_GATING_WORDS.search(_text(attributes, "ScanOptions", "ImageType")))
        or (timed_phase(attributes) is not None)
        or (attributes.get("Modality") == ("CT",) and bool(delay_ms(attributes)))
        or (described_phase(attributes) is not None and bool(_PHASE_WORDS.search(_description(attributes))))
    )


def stated_phase(attributes: Attributes) -> float | None:
    """The percentage of the cycle, from an attribute that is meant for it."""
    if (standard := number(attributes, "NominalPercentageOfCardiacPhase")) is not None:
        return round(standard, 2)
    if match := _SIEMENS_OPTION.search(_text(attributes, "ScanOptions")):
        return float(match[1])
    for owner in VENDOR_PHASES.values():
        if f"{owner} phase" in attributes and owner in _text(attributes, f"{owner} owner"):
            match = _VENDOR_VALUE.fullmatch(_text(attributes, f"{owner} phase"))
            # Scans without gating may hold a zero here.
            if match and (float(match[1]) or "%" in match[0]):
                return float(match[1])
    return None


def described_phase(attributes: Attributes) -> float | None:
    """The one percentage in the slice's comment, or else in the series' description."""
    for keyword in ("ImageComments", "SeriesDescription"):
        if "%" in (text := _text(attributes, keyword)):
            found = {float(value) for value in _PERCENTAGE.findall(_OTHER_PERCENTAGE.sub("", text))}
            if len(found) == 1 and max(found) <= 100:
                return found.pop()
    return None


def timed_phase(attributes: Attributes) -> float | None:
    """The delay after the R wave, as a percentage of the time between two."""
    rate, delay = number(attributes, "HeartRate"), delay_ms(attributes)
    cycle = (
        number(attributes, "RRIntervalTimeNominal") or number(attributes, "NominalInterval") or (rate and 6e4 / rate)
    )
    return float(round(100 * delay / cycle)) if delay is not None and cycle and 0 <= delay <= 1.2 * cycle else None


def phase_of(attributes: Attributes) -> float | None:
    if not is_gated(attributes):
        return None
    found = (source(attributes) for source in (stated_phase, described_phase, timed_phase))
    return next((phase for phase in found if phase is not None), None)


def delay_ms(attributes: Attributes) -> float | None:
    delay = number(attributes, "NominalCardiacTriggerDelayTime")
    return number(attributes, "TriggerTime") if delay is None else delay


def number(attributes: Attributes, keyword: str) -> float | None:
    value = attributes.get(keyword, (None,))[0]
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def _description(attributes: Attributes) -> str:
    return _text(attributes, "ImageComments", "SeriesDescription")


def _text(attributes: Attributes, *keywords: str) -> str:
    return " ".join([str(value) for keyword in keywords for value in attributes.get(keyword, ())]).upper()
