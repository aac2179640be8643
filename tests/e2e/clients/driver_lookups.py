"""driver_lookups.py NAME...: prints where cuGetProcAddress points for each name, version and flag."""

import ctypes
import json
import os
import sys

# Every release's version, and each tenth between them, up to the driver's own.
VERSIONS = [major * 1000 + minor * 10 for major in range(2, 20) for minor in range(10)]
FLAGS = (0, 1, 2)


class Place(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), ("base", ctypes.c_size_t), ("symbol", ctypes.c_char_p),
                ("symbol_address", ctypes.c_size_t)]


def place_of(address):
    """The library's name and the offset in it."""
    place = Place()
    if not address or not ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(place)):
        return None, 0
    return os.path.basename(place.file.decode()), address - place.base


def main(names):
    driver, newest, answers, places = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), [], {}
    driver.cuDriverGetVersion(ctypes.byref(newest))
    for name in names:
        for version in (version for version in VERSIONS if version <= newest.value):
            for flags in FLAGS:
                function, status = ctypes.c_void_p(), ctypes.c_int()
                result = driver.cuGetProcAddress_v2(name.encode(), ctypes.byref(function), version,
                                                    ctypes.c_uint64(flags), ctypes.byref(status))
                if function.value not in places:
                    places[function.value] = place_of(function.value)
                answers.append([name, version, flags, result, status.value, *places[function.value]])
    print(json.dumps(answers))


if __name__ == "__main__":
    main(sys.argv[1:])
