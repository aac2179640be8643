"""Whether the source shows that two lines of a killed script leak into one container."""

import pytest

from harness import GIB, MIB
from synthetic import DIED, trace_of_script

TOGETHER = ["kept.append((state, reward))", "kept.append(Step(reward=reward, state=state.detach()))",
            "kept[key] = state, reward", "self.kept[key] = {1: state, 2: reward}",
            "metric.update(state, reward)", "if done: queue.put([key, state, reward])"]
APART = ["states.append(state); rewards.append(reward)", "kept.append((state, reward.item()))",
         "kept.append((state, rewards))", "kept[state] = reward", "learn(state, reward)",
         "pass  # kept.append((state, reward))", "def later(state, reward): kept.append((state, reward))"]


def are_one_leak(work, rest, ending="\n"):
    """The second line of the source leaks, and so does the first of `rest`."""
    source = f"while True:\n  state, done = advance()\n  {rest}\n"
    trace = trace_of_script(work.path / "app.py", source, ending)
    slab = trace.allocate(GIB)
    for number in range(1, 65):
        trace.pool_free("PyTorch", trace.pool_allocate("PyTorch", slab, MIB, "main:1"))
        trace.pool_allocate("PyTorch", slab + number * 3 * MIB, 2 * MIB, "main:2")
        trace.pool_allocate("PyTorch", slab + (number * 3 + 2) * MIB, MIB, "main:3")
    trace.write(work.path / "trace.bin", end=DIED)
    states, rewards = [finding for finding in work.json("check")["findings"] if finding["fails"]]
    return rewards["caused_by"] == states["fingerprint"]


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("statement", TOGETHER + APART)
def test_two_lines_are_one_leak_if_one_statement_stores_both(work, statement, ending):
    assert are_one_leak(work, f"reward = score(state)\n  {statement}", ending) == (statement in TOGETHER)


@pytest.mark.parametrize("statement, expected", [
    ("kept.append((state, score(state)))", True), ("metric.update(logits.sigmoid(), state)", True),
    ("rewards.append(score(state))", False), ("rewards.append(state.sum())", False)])
def test_the_statement_that_stores_may_make_the_second_result_itself(work, statement, expected):
    assert are_one_leak(work, statement) == expected
