"""The `gputrace` Python module, with the shim and without it."""
import textwrap

import pytest

from harness import MIB, PYTHON, ROOT
from pytest_suites import DEVICE


def run(work, source, preload=True):
    (work.path / "device.py").write_text(DEVICE)
    (work.path / "program.py").write_text("import gputrace\nfrom device import *\n" + textwrap.dedent(source))
    return work.run(PYTHON, "program.py", preload=preload, status=0, PYTHONPATH=ROOT / "python")


def ranges(work):
    document = work.json("ranges")
    assert not document["warnings"]
    return {row["name"]: (row["count"], row["peak_bytes"] / MIB, row["left_bytes"] / MIB)
            for row in document["ranges"]}


EVERY_USE = """
    import asyncio, contextlib, inspect
    kept = []

    @gputrace.range
    def bare(size):
        "Its own words."
        return Buffer(size)

    @gputrace.range("failing")
    def failing():
        raise KeyError

    @gputrace.range("class")
    class Model:
        def __init__(self):
            self.weights = Buffer(3)

        @gputrace.range("static")
        @staticmethod
        def helper(value):
            return value

    @gputrace.range("generator")
    def batches():
        try:
            size = yield Buffer(1)
            yield Buffer(size)
        except KeyError:
            return "ended"

    @gputrace.range("coroutine")
    async def request():
        Buffer(4)
        await asyncio.sleep(0)
        return [size async for size in stream()]

    @gputrace.range("stream")
    async def stream():
        yield 5

    async def neighbour():
        kept.append(Buffer(100))

    async def serve():
        return await asyncio.gather(request(), neighbour())

    gputrace.mark("begun \\0 \\udc80 é")
    for _ in range(3):
        with gputrace.range("outer"), gputrace.range("inner"):
            kept.append(bare(2))
        gputrace.step()
    with contextlib.suppress(KeyError):
        failing()
    assert (bare.__name__, bare.__doc__) == ("bare", "Its own words.")
    assert isinstance(Model(), Model) and Model().helper(7) == 7
    assert inspect.isgeneratorfunction(batches) and inspect.iscoroutinefunction(request)
    assert inspect.isasyncgenfunction(stream)

    generator = batches()
    next(generator)
    kept.append(Buffer(100))
    generator.send(2)
    try:
        generator.throw(KeyError)
    except StopIteration as stop:
        assert stop.value == "ended"
    assert asyncio.run(serve()) == [[5], None]
    print(gputrace.is_tracing())
"""


def test_without_the_shim_the_program_runs_as_it_would(work):
    assert run(work, EVERY_USE, preload=False).stdout == "False\n"
    assert not list(work.path.glob("trace.bin*"))


def test_marks_steps_and_ranges_reach_the_trace(work):
    assert run(work, EVERY_USE).stdout == "True\n"
    assert ranges(work) == {
        "outer": (3, 2, 6), "inner": (3, 2, 6), "bare": (3, 2, 6), "failing": (1, 0, 0), "class": (2, 3, 6),
        "static": (1, 0, 0), "generator": (3, 2, 3), "coroutine": (2, 4, 0), "stream": (2, 0, 0)}
    assert [mark["name"] for mark in work.json("summary")["marks"]] == ["begun \\0 \\udc80 é"]
    assert [event["event"] for event in work.events()].count("step") == 3


def test_a_loop_that_shows_no_step_gets_advice_in_python(work):
    run(work, """
        kept = []
        for _ in range(10):
            kept.append(Buffer(1))
        gputrace.mark("end")
    """)
    assert "Calling gputrace.step() in the loop" in work.report("leaks", "--at", "end").stdout


@pytest.mark.parametrize("preload", [False, True])
def test_whatever_is_decorated_works_as_it_does_without_the_shim(work, preload):
    run(work, """
        import dataclasses, functools, typing

        @gputrace.range("tuple")
        class Pair(typing.NamedTuple):
            first: int

        @dataclasses.dataclass
        @gputrace.range("data")
        class Model:
            size: int

            @gputrace.range
            @property
            def weights(self):
                return Buffer(self.size)

            @gputrace.range
            @classmethod
            def small(cls):
                return cls(1)

            @gputrace.range("method")
            @functools.partialmethod
            def doubled(self):
                return 2 * self.size

        class Table:
            @gputrace.range("cached")
            @functools.lru_cache(maxsize=None)
            def row(self, size):
                return Buffer(size)

        assert Pair(3).first == 3 and Model.small().weights.address and Model(2).doubled() == 4
        table = Table()
        assert table.row(5) is table.row(5)
        Table.row.cache_clear()
    """, preload=preload)
    if preload:
        assert ranges(work) == {"Model.small": (1, 0, 0), "Model.weights": (1, 1, 1), "cached": (2, 5, 5)}


@pytest.mark.parametrize("keyword, take", [("", "next(values)"), ("async", "await values.__anext__()")])
def test_a_decorated_generator_keeps_no_value_alive_and_is_closed(work, keyword, take):
    run(work, f"""
        import asyncio, weakref
        closed = []

        @gputrace.range("values")
        {keyword + " " * bool(keyword)}def make():
            try:
                yield Buffer(1)
            finally:
                closed.append(True)

        async def main():
            values = make()
            assert weakref.ref({take})() is None
            {"await values.aclose()" if keyword else "values.close()"}
            assert closed

        asyncio.run(main())
    """)
    assert ranges(work) == {"values": (2, 1, 1)}
