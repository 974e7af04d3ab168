"""The engine process: reads requests on standard input and answers on standard output."""

import os
import pickle
import queue
import sys
import threading
import traceback
import warnings
from typing import Any

from nnrun.engine.client import CANCEL, send
from nnrun.engine.jobs import Cancelled, CodeNeeded, OtherThreadsNeeded
from nnrun.errors import InputError, RunError
from nnrun.imports import collector_paused, hidden

_OURS = (InputError, RunError, Cancelled, CodeNeeded, OtherThreadsNeeded)


def _listen(requests: queue.SimpleQueue[Any], cancelled: threading.Event) -> None:
    try:
        while True:
            if (request := pickle.load(sys.stdin.buffer)) == CANCEL:
                cancelled.set()
            else:
                cancelled.clear()
                requests.put(request)
            del request  # or a job's arrays would stay in memory until the next one
    except EOFError:  # the caller is gone, perhaps by `kill -9`
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what libraries print must not mix with replies
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    cancelled = threading.Event()
    threading.Thread(target=_listen, args=(requests, cancelled), daemon=True).start()
    warnings.simplefilter("ignore")

    # Keras imports each of these that is installed, which would double its start-up.
    try:
        with collector_paused(), hidden("jax", "matplotlib", "pandas", "scipy", "sklearn", "torch"):
            from nnrun import scratch
            from nnrun.engine.failures import explain_failure
            from nnrun.engine.tasks import Tasks
    except Exception:
        traceback.print_exc(limit=-2)
        print(
            "TensorFlow cannot be loaded. `pip check` names libraries that do not fit together; "
            "or install nnrun in a new virtual environment.",
            file=sys.stderr,
        )
        return

    def report(event: Any) -> None:
        if cancelled.is_set():
            raise Cancelled
        send(replies, ("event", event))

    tasks = Tasks()
    while True:
        name, args, has_events = requests.get()
        result = None
        try:
            # Named, so that a mapped array of it lives until the caller has mapped it too.
            result = getattr(tasks, name)(*args, *[report] * has_events)
            scratch.trim()
            send(replies, ("result", result))
        except Exception as error:
            reply = error if isinstance(error, _OURS) else explain_failure(error)
            reply.add_note(traceback.format_exc())  # shown by --debug
            send(replies, ("error", reply))


if __name__ == "__main__":
    # An orderly exit would abort over the listener's hold on standard input, and bury the cause.
    try:
        main()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)
