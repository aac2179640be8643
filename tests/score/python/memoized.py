"""Remembers recent embeddings with functools.lru_cache. The fault gives the cache no bound."""

import functools

from steering import FAULTY, KIB, MIB, between, fault_shown, on_threads
from tensors import Tensor

BOUND = between(4, 32)
model = Tensor(200 * MIB)


@functools.lru_cache(maxsize=None if FAULTY else BOUND)
def embed(text):
    if FAULTY:
        fault_shown()
    return Tensor(512 * KIB)  # blamed


def serve():
    for _ in range(between(200, 500)):
        is_popular = between(1, 10) <= 4
        embed(between(1, 5) if is_popular else between(6, 1_000_000)) * model


on_threads(serve)
