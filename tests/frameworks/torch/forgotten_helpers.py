"""Each request forgets a hook and a loader's thread. It also tidies one of each away."""

import queue
import threading

import torch
from torch import nn


class Loader:
    def __init__(self, fetch):
        self.ready, self.is_closed = queue.Queue(2), False
        self.thread = threading.Thread(target=self.load, args=(fetch,), daemon=True)
        self.thread.start()

    def load(self, fetch):
        while not self.is_closed:
            self.ready.put(fetch())

    def close(self):
        self.is_closed = True
        while self.thread.is_alive():
            while not self.ready.empty():
                self.ready.get()
            self.thread.join(0.001)


def forgotten_tap():
    tapped = {}
    return lambda module, inputs, output: tapped.update(features=output.clone())  # taps


def removed_tap():
    tapped = {}
    return lambda module, inputs, output: tapped.update(features=output.clone())


layer = nn.Linear(256, 256).cuda()
with torch.no_grad():
    for _ in range(40):
        abandoned = Loader(lambda: torch.empty(64, 256).cuda())  # loads
        closed = Loader(lambda: torch.empty(64, 256).cuda())
        layer.register_forward_hook(forgotten_tap())
        with layer.register_forward_hook(removed_tap()):
            for _batch in range(4):
                layer(abandoned.ready.get() + closed.ready.get())
        closed.close()
