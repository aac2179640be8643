"""score.h for Python. It is installed in a site-packages folder, so its frames are not the user's."""

import ctypes
import queue
import threading

_library = ctypes.CDLL("libscore.so")
_library.score_faulty.restype = _library.score_one_in.restype = ctypes.c_bool

KIB, MIB = 1 << 10, 1 << 20
FAULTY = _library.score_faulty()
THREADS = _library.score_threads()
between = _library.score_between
one_in = _library.score_one_in
fault_shown = _library.score_fault_shown
point = _library.score_point


def on_threads(work):
    """Calls `work` on each worker. An exception is raised here, and the other workers never run again."""
    if THREADS == 1:
        work()
        return
    outcomes = queue.SimpleQueue()

    def run(worker):
        _library.score_worker_begins(worker)
        try:
            work()
        except Exception as error:
            outcomes.put(error)
        else:
            _library.score_worker_ends()
            outcomes.put(None)

    _library.score_expect_workers(THREADS)
    threads = [threading.Thread(target=run, args=(worker,), daemon=True) for worker in range(THREADS)]
    for thread in threads:
        thread.start()
    for _ in threads:
        error = outcomes.get()
        if error:
            raise error
    for thread in threads:
        thread.join()
