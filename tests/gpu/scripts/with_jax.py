"""JAX as people use it. A comment marks each line on which gputrace must find a fault."""

import jax
import numpy
from jax import numpy as jnp

from scenario import STEPS, announce, chosen, digest

SIDE = 512
history = []


def loss(weights, inputs):
    return jnp.mean(jnp.tanh(inputs @ weights) ** 2)


@jax.jit
def update(weights, inputs):
    return weights - 0.1 * jax.grad(loss)(weights, inputs)


def next_batch(step):
    return jax.device_put(numpy.random.default_rng(step).standard_normal((SIDE, SIDE), numpy.float32))


def announce_statistics(weights):
    result = digest(numpy.asarray(weights))
    statistics = jax.devices("gpu")[0].memory_stats()
    announce(allocations=statistics["num_allocs"], peak_used_bytes=statistics["peak_bytes_in_use"],
             digest=result)


def training():
    weights = next_batch(STEPS)
    for step in range(STEPS):
        weights = update(weights, next_batch(step))
    announce_statistics(weights)


def kept_results():
    weights = next_batch(STEPS)
    for step in range(STEPS):
        inputs = next_batch(step)
        weights = update(weights, inputs)  # planted: kept-results
        history.append(weights)
    announce_statistics(weights)


if __name__ == "__main__":
    chosen(globals())()
