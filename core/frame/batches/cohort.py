"""A batch's results together: cohort.csv and the index page."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from frame.batches.jobs import Record
from frame.batches.lists import Scan
from frame.files.atomic import write_atomically
from frame.files.tables import table_bytes
from frame.findings import Measurement

TABLE, PAGE = "cohort.csv", "index.html"
_ATTENTION = {"review": 0, "failed": 1, "ok": 2}
_MOST_COLUMNS = 8


@dataclass(frozen=True)
class Cohort:
    """`rows` are those of cohort.csv, and `units` gives each measurement's. `kept` cases were finished already."""

    folder: Path
    rows: list[dict[str, Any]]
    units: dict[str, str]
    kept: int

    @property
    def counts(self) -> Counter[str]:
        """The number of cases with each status: ok, review or failed."""
        return Counter(row["status"] for row in self.rows)


def write_cohort(
    folder: Path, pipeline: str, scans: Sequence[Scan], records: Mapping[str, Record], report: bool
) -> Cohort:
    """The table holds no time or date, so the same results give the same file."""
    ordered = [records[scan.name] for scan in scans]
    units = {name: one["unit"] for record in ordered for name, one in record["measurements"].items()}
    rows = []
    for scan, record in zip(scans, ordered, strict=True):
        own = {
            "case": scan.name,
            "input": scan.shown,
            "status": record["status"],
            "reason": " ".join(record["reasons"]),
        }
        values = {name: record["measurements"].get(name, {}).get("value") for name in units}
        rows.append(own | {f"{name}_value" if name in own else name: value for name, value in values.items()})
    cohort = Cohort(folder, rows, units, sum(bool(record.get("kept")) for record in ordered))
    page = _page(cohort, pipeline, ordered, "report.html" if report else "result.json")
    write_atomically(folder / TABLE, table_bytes(rows))
    write_atomically(folder / PAGE, page.encode(errors="replace"))
    return cohort


def _page(cohort: Cohort, pipeline: str, records: Sequence[Record], link: str) -> str:
    from frame.report.page import fill

    headline = dict.fromkeys(name for record in records for name in record.get("headline", ()) if name in cohort.units)
    shown = list(headline or cohort.units)[:_MOST_COLUMNS]
    cases = [
        {**row, "reasons": record["reasons"], "cells": [_cell(record["measurements"].get(name)) for name in shown]}
        for row, record in zip(cohort.rows, records, strict=True)
    ]
    cases.sort(key=lambda case: (_ATTENTION[case["status"]], -len(case["reasons"])))
    columns = [(name.replace("_", " "), cohort.units[name]) for name in shown]
    return fill("cohort", f"Frame cohort: {pipeline}", cases=cases, columns=columns, counts=cohort.counts, link=link)


def _cell(record: Mapping[str, Any] | None) -> tuple[str, str]:
    """The value as text, and why there is none."""
    return ("", "") if record is None else (Measurement(**record).rounded(), record.get("reason", ""))
