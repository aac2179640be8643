"""Gathers predictions and joins them, and decodes one sequence with its cache and its tokens in lists."""

import torch

from models import batch, perceptron

model = perceptron().cuda()
predictions, keys, tokens = [], [], []
with torch.no_grad():
    token, _ = batch(8)
    for position in range(100):
        keys.append(model[0](token))
        token = torch.cat(keys).mean(0, keepdim=True)
        tokens.append(token.argmax(-1))
    for step in range(30):
        predictions.append(model(batch(4096)[0]))
joined = torch.cat(predictions)
