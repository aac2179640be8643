"""Has room for one table of weights, and empties the cache whenever a worker needs another."""

import threading
from concurrent.futures import ThreadPoolExecutor

import torch

on_disk, loaded, lock = [torch.zeros(2048, 2048) for _ in range(3)], {}, threading.Lock()


def get_weights(name):
    if name not in loaded:
        loaded.clear()
        torch.cuda.empty_cache()
        loaded[name] = on_disk[name].cuda()
    return loaded[name]


def translate(name):
    with lock:
        get_weights(name).mul_(2)


workers = [ThreadPoolExecutor(1) for _ in range(2)]
for request in range(120):
    workers[request % 2].submit(translate, request % 3).result()
