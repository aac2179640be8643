"""Decodes a few requests token by token, with a cache of keys and values in each layer."""

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(256, 3 * 256)

    def forward(self, token, past):
        query, key, value = self.project(token).chunk(3, dim=-1)
        if past:
            key, value = torch.cat([past[0], key]), torch.cat([past[1], value])
        return torch.softmax(query @ key.T, -1) @ value, (key, value)


layers = nn.ModuleList(Attention() for _ in range(6)).cuda()
with torch.inference_mode():
    for length in (20, 35, 60):
        token = torch.randn(1, 256, device="cuda")
        cache = [None] * len(layers)
        tokens = []
        for position in range(length):
            for index, layer in enumerate(layers):
                token, cache[index] = layer(token, cache[index])
            tokens.append(token.argmax(-1))
        print(len(torch.cat(tokens).tolist()))
