"""Whether the source shows that a killed script was gathering results, which it would have joined."""

import pytest

from harness import GIB, MIB, kinds
from synthetic import DIED, EXITED, trace_of_script

LOOP = "for x in xs:\n"
IN_EPOCHS = "for e in es:\n  {}\n  " + LOOP + "    ys.append(f(x))  # 0\n  torch.cat(ys)"
JOINED = {
    "appended": LOOP + "  ys.append(f(x))  # 0\ny = torch.cat(ys)",
    "on the loop's line": "for x in xs: ys.append(f(x))  # 0\ny = torch.cat(ys, dim=0)",
    "by its name": LOOP + "  y = f(x)  # 0\n  log(y.sum())\n  ys.append(y.detach())\ntorch.stack(ys).mean()",
    "an attribute": "def f(self):\n  while g():\n    self.ys.append(g())  # 0\n  return torch.cat(self.ys)",
    "returned": "def f(x):\n  return g(x)  # 0\n" + LOOP + "  ys.append(f(x))  # 1\ntorch.cat(ys)",
    "returned by its name": "def f(x):\n  y = g(x)  # 0\n  return y\n" + LOOP +
                            "  ys.append(f(x))  # 1\ntorch.cat(ys)",
    "annotated": LOOP + "  y: Tensor = f(x)  # 0\n  ys.append(y)\ntorch.cat(ys)",
    "cleared": "for e in es:\n  " + LOOP + "    ys.append(f(x))  # 0\n  torch.cat(ys)\n  ys.clear()",
    **{renewal: IN_EPOCHS.format(renewal) for renewal in (
        "ys = []", "ys, zs = [], []", "zs = ys = []", "ys: list[Tensor] = []", "del ys[:]", "ys[:] = []")},
}
OTHER = {
    **{other: IN_EPOCHS.format(other) for other in ("ys += []", "zs = ys", "g(ys=[])", "zs: ys = []")},
    "over all epochs": "for e in es:\n  " + LOOP + "    ys.append(f(x))  # 0\n  torch.cat(ys)",
    "never joined": LOOP + "  ys.append(f(x))  # 0\nprint(len(ys))",
    "another list": LOOP + "  ys.append(f(x))  # 0\ntorch.cat(all_ys)",
    "in the loop": LOOP + "  ys.append(f(x))  # 0\n  log(torch.stack(ys).mean())",
    "an endless loop": "while True:\n  ys.append(f(x))  # 0\ntorch.cat(ys)",
    "only a part": LOOP + "  ys.append(f(x))  # 0\ntorch.cat(ys[-8:])",
    "what comes of it": LOOP + "  h = f(x)  # 0\n  seen[x] = h\n  ys.append(h.argmax())\ntorch.cat(ys)",
    "a second list": LOOP + "  y = f(x)  # 0\n  ys.append(y)\n  history.append(y)\ntorch.cat(ys)",
    "assigned again": LOOP + "  y = f(x)  # 0\n  seen[x] = y\n  y = g(y)\n  ys.append(y)\ntorch.cat(ys)",
    "a new list": LOOP + "  ys.append(f(x))  # 0\nys = g()\ntorch.cat(ys)",
    "kept by the callee": "def f(x):\n  kept.append(g(x))  # 0\n" + LOOP +
                          "  ys.append(f(x))  # 1\ntorch.cat(ys)",
    "in another function": "def f():\n  " + LOOP + "    ys.append(g(x))  # 0\ndef h():\n  torch.cat(ys)",
    "beside another": LOOP + "  seen[x] = g(x); ys.append(f(x))  # 0\ntorch.cat(ys)",
    "in a comment": LOOP + "  ys.append(f(x))  # 0\n# torch.cat(ys)",
}


def kind_of_growth(work, source, ending="\n", end=DIED, fills_device=False):
    """The comments number the frames of the allocation, from the innermost."""
    lines = sorted((text[-1], number) for number, text in enumerate(source.split("\n"), 1) if "  # " in text)
    stack = " ".join(f"main:{number}" for _, number in lines)
    trace = trace_of_script(work.path / "app.py", source, ending)
    size = 100 * MIB if fills_device else MIB
    slab = trace.allocate(7 * GIB)
    for number in range(1, 65):
        trace.pool_free("PyTorch", trace.pool_allocate("PyTorch", slab, MIB, "main:100"))
        trace.pool_allocate("PyTorch", slab + number * size, size, stack)
    if fills_device:
        trace.fail(2 * GIB, stack)
    trace.write(work.path / "trace.bin", end=end, status=int(fills_device))
    return {"growing", "accumulating"} & set(kinds(work.json("check")))


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("name", [*JOINED, *OTHER])
def test_a_result_is_followed_to_the_join(work, name, ending):
    expected = "accumulating" if name in JOINED else "growing"
    assert kind_of_growth(work, (JOINED | OTHER)[name], ending) == {expected}


@pytest.mark.parametrize("fills_device", [False, True])
def test_the_source_excuses_no_list_that_was_never_joined_or_filled_the_device(work, fills_device):
    assert kind_of_growth(work, JOINED["appended"], end=EXITED, fills_device=fills_device) == {"growing"}
