"""Is killed while it gathers predictions. With an argument it also keeps each batch's scores for good."""

import os
import sys

import torch

from models import batch, perceptron

model, predictions, history = perceptron().cuda(), [], []
with torch.no_grad():
    for step in range(200):
        scores = model(batch(4096)[0])  # scores
        predictions.append(scores.argmax(-1))  # predicts
        if sys.argv[1:]:
            history.append(scores)
        if step == 150:
            os.kill(os.getpid(), 9)
print(torch.cat(predictions).shape)
