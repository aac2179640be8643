"""More threads run one function at once than a free-threaded Python first has room for copies of its code."""

import threading

from cuda_driver import cuda, noted, print_noted, use_device

THREADS, STEPS = 20, 50
together = threading.Barrier(THREADS)


def work():
    out = use_device()
    for _ in range(STEPS):
        cuda.cuMemAlloc_v2(out, noted(1))
        cuda.cuMemAlloc_v2(out, noted(2))
    together.wait()


threads = [threading.Thread(target=work) for _ in range(THREADS)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print_noted()
