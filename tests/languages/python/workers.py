"""Named threads allocate on two lines with the GIL released. With "leak", one line's blocks are not freed."""

import sys
import threading

from cuda_driver import cuda, noted, print_noted, use_device

STEPS = 50


class Subclassed(threading.Thread):
    def __init__(self, **arguments):
        self.before_the_name = 1
        super().__init__(**arguments)


def work():
    kept, passing = use_device(), use_device()
    for _ in range(STEPS):
        cuda.cuMemAlloc_v2(passing, 4096)
        cuda.cuMemAlloc_v2(kept, noted(4096))
        cuda.cuMemFree_v2(passing[0])
        if sys.argv[1] != "leak":
            cuda.cuMemFree_v2(kept[0])


# Each keeps its attributes in another way.
threads = [threading.Thread(target=work, name="a name longer than the kernel's"),
           Subclassed(target=work, name="läufer-大"),
           threading.Thread(target=work, name="with a dict"),
           threading.Thread(target=work, name="with a big dict")]
vars(threads[2])
vars(threads[3]).update({number: None for number in range(20)})
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print_noted()
