"""Twenty generators are kept with their prompts, which together are as large as one cache."""

import torch
from torch import nn


class Layer(nn.Module):
    def forward(self, cache, token):
        return torch.cat([cache, token])  # caches


@torch.no_grad()
def reply(prompt):
    caches = [prompt.repeat(1, 20)] * 3
    token = torch.empty(1, 20, device="cuda")
    for _ in range(8):
        caches = [layer(cache, token) for layer, cache in zip(layers, caches)]
        token = caches[-1][-1:].tanh()
        yield token


layers, active = [Layer() for _ in range(3)], {}
for request in range(100):
    active[request] = reply(torch.empty(512, 1).cuda())  # prompts
    for position, _token in enumerate(active[request]):
        if position == 4 and request % 5 == 2:
            break
    else:
        del active[request]
