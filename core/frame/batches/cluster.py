"""Workers in a Dask cluster, which must see the inputs and the output folder under the same paths."""

import sys
from collections.abc import Sequence
from typing import Any

from frame.batches.jobs import Job, Results, failure
from frame.batches.lists import Scan
from frame.batches.work import do_case
from frame.errors import InputError

_CONNECT_SECONDS = 10


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it with: pip install 'frame-seg[dask]'") from error
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Its address is like tcp://HOST:8786.") from error


def run_on_cluster(job: Job, scans: Sequence[Scan], client: Any) -> Results:
    """Each case as it finishes. Dask gives a dead worker's case to another, until several have died of it."""
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        print("The cluster has no worker yet. Waiting for one...", file=sys.stderr)
    futures = client.map(do_case, [job] * len(scans), scans, pure=False)
    cases = {future.key: scan for future, scan in zip(futures, scans, strict=True)}
    try:
        for future in as_completed(futures, loop=client.loop):
            if future.status == "cancelled":
                raise InputError("The Dask scheduler was lost. Run the batch again to finish the remaining cases.")
            try:
                record = future.result()
            except KilledWorker:
                record = failure("Its workers were killed, perhaps for lack of memory. Run the batch again.")
            except Exception as error:
                record = failure(f"Its worker could not run it ({type(error).__name__}). Is Frame installed there?")
            # Or Dask would do it again if the worker that holds its record died.
            future.release()
            yield cases[future.key], record
    finally:
        for future in futures:
            future.release()
