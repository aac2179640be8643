"""Runs a deep model again and again on one input, and keeps every result with its graph."""

from models import batch, perceptron

model = perceptron(60).cuda()
inputs, _ = batch()
results = []
for step in range(12):
    results.append(model(inputs))  # leaks
