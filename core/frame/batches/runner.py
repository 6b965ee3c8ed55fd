"""Running a pipeline on many scans, for both Python and the CLI."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from frame.batches import cluster, local
from frame.batches.cohort import PAGE, TABLE, Cohort, write_cohort
from frame.batches.jobs import STATE, Job, Record, Results
from frame.batches.lists import Scan
from frame.batches.scans import find_scans
from frame.batches.work import withdraw
from frame.config.source import locate
from frame.errors import InputError
from frame.files.atomic import check_output_folder, remove_drafts
from frame.progress import Progress, bar, silent


def batch(
    pipeline: str | Path,
    inputs: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    spacing: Any = None,
    series: int | None = None,
    phase: float | None = None,
    channel: int | None = None,
    settings: Mapping[str, Any] | None = None,
    model: str | Path | None = None,
    device: str = "cpu",
    report: bool = True,
    dicom_seg: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Cohort:
    """Run `pipeline` on each scan in `inputs`, which are files, folders, globs or lists in CSV.

    Each case's results go to a folder of its own in `output`, beside cohort.csv and index.html. A case that fails
    has the status `failed` and stops no other. Called again, it does only the cases that are unfinished or whose
    input, configuration or weights have changed; with `overwrite`, all. The cases go to `workers` processes, or to
    the Dask `scheduler` at that address. The rest is as for `run` and `Result.save`.
    """
    from frame.api import check_device
    from frame.files.images import voxel_size

    if workers is not None and (workers < 1 or scheduler):
        raise InputError("--workers is a number of local processes, from 1 up. It does not go with --scheduler.")
    folder, (file, plugin) = Path(os.path.abspath(output)), locate(pipeline)  # noqa: PTH100
    job = Job(
        str(pipeline if plugin else file.resolve()), json.dumps(dict(settings or {}), default=str),
        None if model is None else Path(model).resolve(), device, report, dicom_seg, folder,
    )  # fmt: skip
    loaded, key = job.load()
    job = replace(job, key=key)
    if not (scheduler and device == "cuda"):
        check_device(device)
    voxel = None if spacing is None else tuple(voxel_size(spacing).tolist())
    defaults = Scan(series=series, phase=None if phase is None else float(phase), channel=channel, spacing=voxel)
    scans = find_scans([inputs] if isinstance(inputs, str | Path) else inputs, folder, defaults)
    with ExitStack() as stack:
        client = stack.enter_context(cluster.connect(scheduler)) if scheduler else None
        stack.enter_context(_claimed(folder, overwrite))
        _tidy(folder, scans)
        records = {scan.name: record | {"kept": True} for scan in scans if (record := job.finished(scan))}
        if pending := [scan for scan in scans if scan.name not in records]:
            if client:
                results = cluster.run_on_cluster(job, pending, client)
            else:
                # By all cases, not by those left: the number of threads can change a result's last digits.
                count = min(workers or (1 if device == "cuda" else local.default_workers()), len(scans))
                results = local.run_locally(job, pending, count, max(1, local.cores() // count))
            _gather(job, results, records, len(scans), bar if progress else silent)
        _tidy(folder, pending)
        return write_cohort(folder, loaded.name, scans, records, report)


def _gather(job: Job, results: Results, records: dict[str, Record], total: int, progress: Progress) -> None:
    failed = sum(record["status"] == "failed" for record in records.values())
    with progress("cases", total) as report, closing(results):
        report(len(records), f"{len(records)} of {total}")
        for scan, record in results:
            records[scan.name] = record
            if record["status"] == "failed":
                failed += 1
                remove_drafts(job.output / scan.name)
                withdraw(job, scan)
            report(len(records), f"{len(records)} of {total}, {failed} failed")


def _tidy(folder: Path, scans: Iterable[Scan]) -> None:
    for one in (folder, folder / STATE / "cases", *(folder / scan.name for scan in scans)):
        remove_drafts(one)


@contextmanager
def _claimed(folder: Path, overwrite: bool) -> Iterator[None]:
    """The output folder, for this batch alone. The system drops the lock if the process is killed."""
    from filelock import FileLock, Timeout

    resuming = (folder / STATE).is_dir()
    check_output_folder(folder, overwrite or resuming)
    for name in () if resuming else (TABLE, PAGE):
        if os.path.lexists(folder / name):
            raise InputError(f"The output folder holds a {name} that Frame did not write. Move it, or choose another.")
    try:
        (folder / STATE).mkdir(parents=True, exist_ok=True)
        with FileLock(folder / STATE / "lock", timeout=0):
            if overwrite:
                shutil.rmtree(folder / STATE / "cases", ignore_errors=True)
            yield
    except Timeout as error:
        raise InputError("Another batch is writing to this output folder. Wait for it, or choose another.") from error
    except OSError as error:
        raise InputError(f"The batch's results could not be written: {error.strerror or error}.") from error
