"""The program of a local worker: cases come on standard input, and their records go to standard output."""

import gc
import os
import pickle
import signal
import sys
import threading
from queue import SimpleQueue
from typing import Any

from frame.batches.work import do_case


def main() -> None:
    # Ctrl-C is for the batch, which then dismisses its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not get among the replies
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    gc.disable()
    first = True
    while True:
        record = do_case(*requests.get())
        try:
            pickle.dump(record, replies)
            replies.flush()
        except OSError:
            os._exit(0)
        gc.enable()
        gc.collect()
        if first:
            # The libraries' million lasting objects need not be scanned after every case.
            gc.freeze()
            first = False


def _listen(requests: "SimpleQueue[Any]") -> None:
    """The input closes when the batch ends or is killed, and no worker may go on writing after that."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
