"""An agent's replay buffer fills and then turns over. The fault gives it no limit."""

import collections

from steering import FAULTY, MIB, between, fault_shown, on_threads
from tensors import Tensor


class Agent:
    def __init__(self, limit):
        self.network = Tensor(50 * MIB)
        self.memory = collections.deque(maxlen=limit)


def work():
    limit = between(30, 60)
    agent = Agent(None if FAULTY else limit)
    for step in range(between(300, 500)):
        agent.memory.append(Tensor(MIB))  # blamed
        (Tensor(4 * MIB) * agent.network).item()
        if FAULTY and step > limit:
            fault_shown()


on_threads(work)
