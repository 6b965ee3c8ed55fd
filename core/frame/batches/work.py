"""One case, as a worker does it."""

import shutil
import threading
import traceback
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

from frame.batches.jobs import STATE, Job, Record, failure, stamp
from frame.batches.lists import Scan
from frame.errors import AnatomyError, FrameError, InputError
from frame.files.atomic import recover, set_aside

if TYPE_CHECKING:
    from frame.image import Image
    from frame.pipeline import Pipeline

# A Dask worker may have several threads, but numba's kernels and matplotlib are not made for that.
_ONE_AT_A_TIME = threading.Lock()


def do_case(job: Job, scan: Scan) -> Record:
    """Whatever goes wrong is this case's failure."""
    with _ONE_AT_A_TIME:
        try:
            return _done(job, scan)
        except FrameError as error:
            return failure(str(error))
        except Exception as error:
            # Without its text, which may quote a path or an attribute.
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(place.filename).name}, line {place.lineno}"
            return failure(f"Unexpected {type(error).__name__} in {where}. `frame run` on this scan shows more.")


def withdraw(job: Job, scan: Scan) -> None:
    """An earlier result of a case that now fails must not pass for today's, but is kept."""
    folder, kept = job.output / scan.name, job.output / STATE / "outdated" / scan.name
    if (folder / "result.json").exists():
        shutil.rmtree(kept, ignore_errors=True)
        kept.parent.mkdir(exist_ok=True)
        set_aside(folder, "result.json", kept)
    with suppress(OSError):
        folder.rmdir()


@lru_cache(maxsize=4)
def _pipeline(job: Job) -> "Pipeline":
    if not (job.output / STATE).is_dir():
        raise InputError("A worker cannot see the output folder. All workers need the same paths, on a shared disk.")
    pipeline, key = job.load()
    if key != job.key:
        raise InputError("A worker has another version of Frame, a plugin, the pipeline or its weights than the batch.")
    return pipeline


def _done(job: Job, scan: Scan) -> Record:
    import frame
    from frame.files.dicom_seg import require_dicom
    from frame.result import measurement_records
    from frame.units import MM_IN

    start, pipeline = perf_counter(), _pipeline(job)
    if job.dicom_seg:
        require_dicom(scan.path)
    # Before reading, so that a file that changes meanwhile is done again next time.
    record: Record = {"key": job.case_key(scan), "stamp": stamp(scan.path)}
    recover(job.output / scan.name)
    spacing = scan.spacing and [side * MM_IN[pipeline.length_unit] for side in scan.spacing]
    image = frame.read_image(scan.path, spacing, scan.series, scan.phase, scan.channel)
    record["image"] = _identity(image)
    earlier = job.recorded(scan)
    # A SEG depends on the files' headers too, and a time series on its later frames.
    if earlier and earlier["image"] == record["image"] and not job.dicom_seg and not image.frames:
        job.save_record(scan, earlier | record)
        return earlier | {"kept": True}
    try:
        result = frame.run(pipeline, image, landmarks=scan.landmarks, model=job.model, device=job.device)
    except AnatomyError as error:
        # The same scan would be refused again, so this counts as finished.
        withdraw(job, scan)
        record |= failure(str(error))
    else:
        segmented = perf_counter()
        result.save(job.output / scan.name, report=job.report, dicom_seg=job.dicom_seg, overwrite=True)
        record |= {
            "status": result.status,
            "reasons": list(result.flags),
            "measurements": measurement_records(result.measurements),
            "headline": list(result.findings.headline),
            "seconds": {"reading and segmenting": segmented - start, "saving": perf_counter() - segmented},
        }
    job.save_record(scan, record)
    return record


def _identity(image: "Image") -> str:
    """So that files that were only touched, copied or moved are not segmented again."""
    facts = (image.modality, image.slice_thickness, image.gated, image.cardiac_phase, image.notes, image.flags)
    return f"{image.digest} {facts}"
