"""Workers as processes on this machine. Unlike in the standard pools, one that dies takes only its own case along."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from queue import SimpleQueue

from frame.batches.jobs import Job, Record, Results, failure
from frame.batches.lists import Scan

_MEMORY_OF_A_WORKER = 2 << 30
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")


def cores() -> int:
    """Those that this process may use, within a container's quota or a SLURM allocation."""
    from joblib import cpu_count

    return cpu_count()


def default_workers() -> int:
    import psutil

    return max(1, min(cores(), psutil.virtual_memory().available // _MEMORY_OF_A_WORKER))


def run_locally(job: Job, scans: Sequence[Scan], workers: int, threads: int) -> Results:
    """Each case as it finishes."""
    everyone = [_Worker(threads) for _ in range(min(workers, len(scans)))]
    idle: SimpleQueue[_Worker] = SimpleQueue()
    for worker in everyone:
        idle.put(worker)

    def do(scan: Scan) -> tuple[Scan, Record]:
        worker = idle.get()
        try:
            return scan, worker.do(job, scan)
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(len(everyone))
    try:
        yield from (future.result() for future in as_completed([pool.submit(do, scan) for scan in scans]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in everyone:
            worker.dismiss()
        pool.shutdown()


class _Worker:
    def __init__(self, threads: int) -> None:
        limits = dict.fromkeys(_THREAD_VARIABLES, str(threads))
        self._environment = {**limits, **os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        self._process: subprocess.Popen[bytes] | None = None
        self._dismissed = False

    def do(self, job: Job, scan: Scan) -> Record:
        if self._dismissed:
            return failure("The batch was stopped.")
        if self._process is None or self._process.poll() is not None:
            command = [sys.executable, "-P", "-m", "frame.batches.worker"]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment
            )
        process = self._process
        assert process.stdin and process.stdout
        try:
            pickle.dump((job, scan), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            status = _end(process)
            cause = f"was killed by signal {-status}" if status < 0 else f"stopped with status {status}"
            return failure(
                f"Its worker {cause}, perhaps for lack of memory. Run the batch again, with fewer --workers."
            )

    def dismiss(self) -> None:
        self._dismissed = True
        if self._process:
            _end(self._process)


def _end(process: "subprocess.Popen[bytes]") -> int:
    """A worker leaves as soon as its input closes."""
    for pipe in (process.stdin, process.stdout):
        with suppress(OSError):
            assert pipe
            pipe.close()
    return process.wait()
