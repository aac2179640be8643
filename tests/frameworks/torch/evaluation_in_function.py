"""Sums losses without no_grad in a function, whose return drops the graphs."""

import torch.nn.functional as F

from models import batch, perceptron


def evaluate(model):
    total = 0
    for step in range(40):
        inputs, targets = batch()
        total += F.cross_entropy(model(inputs), targets)  # leaks
    return float(total.detach())


def main():
    print(evaluate(perceptron().cuda()))


main()
