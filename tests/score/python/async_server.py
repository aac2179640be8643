"""An asyncio server takes requests in bursts. The fault keeps finished tasks, and so their results."""

import asyncio

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor

tasks = set()


async def handle(model):
    request = Tensor(2 * MIB)
    await asyncio.sleep(0)
    return request * model  # blamed


async def serve():
    model = Tensor(200 * MIB)
    for _ in range(between(30, 40)):
        burst = [asyncio.create_task(handle(model)) for _ in range(between(1, 20))]
        tasks.update(burst)
        await asyncio.gather(*burst)
        if FAULTY:
            fault_shown()
        else:
            tasks.difference_update(burst)


on_threads(lambda: asyncio.run(serve()))
