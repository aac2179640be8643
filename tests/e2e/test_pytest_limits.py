"""What `pytest --gputrace` charges to a test, and how it says so. Sizes are those that the tests ask for."""
import re

import pytest

from harness import MIB, PYTHON
from pytest_suites import INNOCENT, Suite


@pytest.fixture
def suite(work):
    return Suite(work)


THOUSAND = """
    kept = []
    pytestmark = [pytest.mark.gpu_limit_memory("24 MiB"), pytest.mark.gpu_limit_leaks("1 MiB")]

    @pytest.mark.parametrize("n", range(1000))
    def test_n(n):
        for _ in range(5):
            scratch = Buffer(1 + n % 8)
        if n in (137, 999):
            kept.append(Buffer(2 + n % 2))  # leak
        if n == 500:
            large = Buffer(100)  # hunger
"""


@pytest.mark.parametrize("workers", [[], ["-n", "2"]], ids=["alone", "xdist"])
def test_of_a_thousand_tests_exactly_the_three_at_fault_fail(suite, workers):
    suite.tests(THOUSAND)
    outcome = suite.run("--gputrace", *workers, status=1)
    assert sorted(outcome.failed) == ["test_n[137]", "test_n[500]", "test_n[999]"]
    assert (len(outcome.passed), outcome.errors) == (997, {})
    assert "3 failed, 997 passed in" in outcome.output
    assert outcome.failed["test_n[137]"].startswith(
        "The test left 3 MiB of GPU memory behind, and gpu_limit_leaks allows 1 MiB.")
    assert suite.line("# leak") in outcome.failed["test_n[999]"]
    assert suite.line("# hunger") not in outcome.failed["test_n[999]"]
    assert outcome.failed["test_n[500]"].startswith(
        "The test held 105 MiB of GPU memory at once, and gpu_limit_memory allows 24 MiB.")
    assert suite.line("# hunger") in outcome.failed["test_n[500]"]
    hungriest, leakiest = outcome.summary.split("Left most behind:")
    assert re.findall(r"(\d+) MiB  test_it.py::(\S+),", hungriest)[0] == ("105", "test_n[500]")
    assert sorted(re.findall(r"(\d+) MiB  test_it.py::(\S+),", leakiest)) == [("3", "test_n[137]"),
                                                                              ("3", "test_n[999]")]
    assert "Measured 1,000 tests." in outcome.summary


def test_a_test_that_fills_a_modules_list_is_named_without_any_limit(suite):
    suite.tests("""
        cache = []

        def test_tidy():
            Buffer(500)

        def test_untidy():
            cache.extend(Buffer(64) for _ in range(5))
    """)
    leakiest = suite.run("--gputrace", status=0).summary.split("Left most behind:")[1]
    assert "320 MiB  test_it.py::test_untidy" in leakiest and "test_tidy" not in leakiest


def test_fixtures_garbage_and_pytests_own_references_are_no_leak(suite):
    suite.tests(INNOCENT)
    outcome = suite.run("--gputrace-limit-leaks=0", "--gputrace-limit-memory=12M", status=1)
    assert list(outcome.failed) == ["test_failed"] and "GPU memory" not in outcome.failed["test_failed"]
    assert (sorted(outcome.skipped), outcome.errors) == (["test_skipped", "test_xfailed"], {})
    assert len(outcome.passed) == 17
    assert "Left most behind" not in outcome.summary


def test_what_outlives_a_test_is_its_leak_whoever_holds_it(suite):
    suite.tests("""
        import threading
        kept = []

        @pytest.fixture(scope="module")
        def shared():
            return []

        @pytest.fixture
        def careless():
            kept.append(Buffer(2))  # careless

        @pytest.fixture(scope="session")
        def own_context():
            made = new_context()
            yield
            cuda.cuCtxDestroy_v2(made)

        def test_fixture(careless):
            pass

        def work():
            cuda.cuCtxSetCurrent(context)
            kept.append(Buffer(3))  # thread

        def test_thread():
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()

        def test_frees_anothers_block():
            kept.clear()
            kept.append(Buffer(4))

        def test_in_a_wider_fixture(shared):
            shared.append(Buffer(5))

        class TestClass:
            def test_instance(self):
                self.buffer = Buffer(6)
                kept.append(self)

        def test_last_before_the_context_ends(own_context):
            cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(7 * MIB))
    """)
    outcome = suite.run("--gputrace-limit-leaks=1M", status=1)
    left = [re.search(r"left (\d+) MiB", text)[1] for text in outcome.failed.values()]
    assert (left, outcome.passed, outcome.errors) == (list("234567"), [], {})
    assert suite.line("# careless") in outcome.failed["test_fixture"]
    assert suite.line("# thread") in outcome.failed["test_thread"]
    assert "Give each back with cuMemFree" in outcome.failed["test_last_before_the_context_ends"]
    assert "pluggy" not in outcome.output.partition("FAILURES")[2]


def test_the_peak_is_of_the_tests_own_blocks_and_names_those_that_were_live(suite):
    suite.tests("""
        earlier = [Buffer(50)]

        @pytest.mark.gpu_limit_memory(30 * MIB)
        def test_at_the_limit():
            for _ in range(10):
                Buffer(30)

        @pytest.mark.gpu_limit_memory(30 * MIB - 1)
        def test_a_byte_over():
            earlier.clear()
            Buffer(25)  # before
            first = Buffer(10)  # first
            second = Buffer(20)  # second
            del second
            after = Buffer(15)  # after

        def test_out_of_memory():
            held = [Buffer(200) for _ in range(100)]  # too many
    """)
    outcome = suite.run("--gputrace", status=1, GPUTRACE_DEVICE_MEMORY="1G")
    assert outcome.passed == ["test_at_the_limit"]
    text = outcome.failed["test_a_byte_over"]
    assert f"held {30 * MIB:,} B" in text and f"allows {30 * MIB - 1:,} B" in text
    assert re.findall(r"test_it.py:\d+", text) == [suite.line("# second"), suite.line("# first")]
    assert suite.line("# too many") in outcome.output.partition("at the test's peak of 1000 MiB")[2]


def test_a_deep_stack_still_names_the_tests_line_and_paths_are_relative(suite):
    (suite.work.path / "tests").mkdir()
    suite.write("tests/test_deep.py", """\
        from model import build, kept
        def test_deep():
            kept.append(build())
    """)
    suite.write("model.py", """\
        from device import Buffer
        kept = []
        def weights(): return Buffer(1)
        def layer(): return weights()
        def block(): return layer()
        def build(): return block()
    """)
    command = ["env", "-C", "tests", PYTHON, "-m", "pytest", "-o", "pythonpath=."]
    output = suite.run("--gputrace-limit-leaks=0", status=1, command=command).output
    assert "on cuda:0, under test_deep (test_deep.py:3)\n" in output and " ../model.py:3\n" in output


def test_an_annotated_pools_blocks_count_and_its_slabs_do_not(suite):
    suite.tests("""
        shim, slabs = ctypes.CDLL(None), []

        def take(offset):
            if not slabs:
                slabs.append(Buffer(512))
            block = ctypes.c_void_p(slabs[0].address.value + offset)
            shim.gputrace_pool_alloc(b"arena", block, ctypes.c_size_t(2 * MIB))
            return block

        def test_first_use():
            shim.gputrace_pool_free(b"arena", take(0))

        def test_leak():
            take(0)
    """)
    outcome = suite.run("--gputrace-limit-leaks=0", "--gputrace-limit-memory=2M", status=1)
    assert outcome.passed == ["test_first_use"]
    assert '2 MiB in 1 block from pool "arena"' in outcome.failed["test_leak"]


def test_the_closest_limit_counts(suite):
    suite.write("pytest.ini", '[pytest]\ngputrace_limit_memory = "10\u00a0MiB"  # of the smallest card\r\n'
                'gputrace_limit_leaks = 1m ; or less\n')
    suite.tests("""
        def test_plain():
            Buffer(15)

        @pytest.mark.gpu_limit_memory("1 MiB")
        class TestClass:
            def test_strict(self):
                Buffer(2)

            @pytest.mark.gpu_limit_memory(limit="0.5gb")
            def test_roomy(self):
                Buffer(512)

            @pytest.mark.gpu_limit_memory("unlimited")
            def test_unlimited(self):
                Buffer(600)
    """)
    outcome = suite.run("--gputrace", status=1)
    assert sorted(outcome.failed) == ["test_plain", "test_strict"]
    assert "gputrace_limit_memory allows 10 MiB" in outcome.failed["test_plain"]
    assert list(suite.run("--gputrace-limit-memory", "20M", status=1).failed) == ["test_strict"]
    assert "GPU memory" not in suite.run("--strict-markers", status=0).output


def test_a_bad_size_is_an_error_of_that_test_alone(suite):
    suite.tests("""
        @pytest.mark.parametrize("n", [pytest.param(0, marks=pytest.mark.gpu_limit_leaks(size), id=repr(size))
                                       for size in ["24 MiBs", "", -1, 1.5, None, True, "1,5G", "1e3"]])
        def test_bad(n):
            pass

        @pytest.mark.gpu_limit_memory
        def test_bare():
            pass

        @pytest.mark.gpu_limit_memory(size="1M")
        def test_keyword():
            pass

        @pytest.mark.gpu_limit_memory(1e6)
        @pytest.mark.gpu_limit_leaks(" 1.5 kib ")
        def test_good():
            pass
    """)
    outcome = suite.run("--gputrace", status=1)
    assert (outcome.passed, outcome.failed, len(outcome.errors)) == (["test_good"], {}, 10)
    assert outcome.errors["test_bad['24 MiBs']"].startswith("gpu_limit_leaks('24 MiBs'): expected a size")
    assert "gpu_limit_memory takes one size" in outcome.errors["test_bare"]
    assert len(suite.run(status=0).passed) == 11
    assert "--gputrace-limit-leaks is 'lots': expected a size" in suite.run("--gputrace-limit-leaks=lots",
                                                                            status=4).output


def test_a_broken_limit_is_an_ordinary_failure_to_the_rest_of_pytest(suite):
    suite.tests("""
        kept = []
        pytestmark = pytest.mark.gpu_limit_leaks(0)

        @pytest.mark.parametrize("n", [pytest.param(0, marks=pytest.mark.xfail(strict=strict), id=str(strict))
                                       for strict in (False, True)])
        def test_known(n):
            kept.append(Buffer(1))

        def test_leak():
            print("said by the test")
            kept.append(Buffer(1))

        def test_never_reached():
            pass
    """)
    outcome = suite.run("--gputrace", "-x", status=1)
    assert "1 failed, 2 xfailed in" in outcome.output and "said by the test" in outcome.output
    assert "FAILED test_it.py::test_leak - Failed: The test left 1 MiB" in outcome.output
    again = suite.run("--gputrace", "--last-failed", status=1)
    assert (list(again.failed), again.passed) == (["test_leak"], [])


def test_a_plugin_that_runs_the_tests_itself_still_sees_the_failure(suite):
    suite.write("conftest.py", """
        from _pytest.runner import runtestprotocol
        import pytest

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtest_protocol(item, nextitem):
            runtestprotocol(item, nextitem=nextitem, log=False)
            instance = item.instance
            for report in runtestprotocol(item, nextitem=nextitem, log=False):
                item.ihook.pytest_runtest_logreport(report=report)
            return True
    """)
    suite.tests("""
        kept = []

        class TestClass:
            def test_tidy(self):
                self.buffer = Buffer(1)

            def test_leak(self):
                kept.append(Buffer(1))
    """)
    outcome = suite.run("--gputrace-limit-leaks=0", status=1)
    assert (outcome.passed, list(outcome.failed), outcome.errors) == (["test_tidy"], ["test_leak"], {})


def test_the_collector_only_runs_in_full_when_that_could_change_what_is_said(suite):
    suite.tests("""
        import gc
        gc.disable()

        def full_collections():
            return gc.get_stats()[2]["collections"]

        before = full_collections()

        @pytest.mark.parametrize("n", range(50))
        def test_cycle(n):
            cycle = [Buffer(1)]
            cycle.append(cycle)

        def test_count():
            assert full_collections() == before
    """)
    assert len(suite.run("--gputrace-limit-leaks=0", status=0).passed) == 51


def test_pyopencl(suite):
    suite.tests("""
        import numpy, pyopencl, pyopencl.array, pyopencl.tools, pytest
        kept = []

        @pytest.fixture(scope="session")
        def queue():
            return pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))

        def test_tidy(queue):
            assert pyopencl.array.to_device(queue, numpy.ones(1 << 20, "f")).get().sum() == 1 << 20

        def test_leak(queue):
            kept.append(pyopencl.array.empty(queue, 1 << 20, "f"))  # leak

        @pytest.fixture(scope="session")
        def pool(queue):
            return pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))

        def test_tidy_in_a_pool(queue, pool):
            pyopencl.array.empty(queue, 1 << 20, "f", allocator=pool)

        def test_leak_in_a_pool(queue, pool):
            kept.append(pyopencl.array.empty(queue, 1 << 20, "f", allocator=pool))

        @pytest.fixture(scope="session")
        def warm_pool(queue):
            pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
            pool.allocate(4 << 20)
            return pool

        def test_leak_of_an_idle_block(warm_pool):
            kept.append(warm_pool.allocate(4 << 20))
    """, prelude="")
    outcome = suite.run("--gputrace-limit-leaks=0", status=1)
    assert outcome.passed == ["test_tidy", "test_tidy_in_a_pool"]
    assert list(outcome.failed) == ["test_leak", "test_leak_in_a_pool", "test_leak_of_an_idle_block"]
    assert "left 4 MiB" in outcome.failed["test_leak"] and suite.line("# leak") in outcome.failed["test_leak"]


def test_numbas_queued_frees_are_no_leak(suite):
    suite.tests("""
        from numba import cuda
        kept = []

        def test_tidy():
            cuda.device_array(1 << 20, "uint8")

        def test_leak():
            kept.append(cuda.device_array(1 << 20, "uint8"))
    """, prelude="")
    outcome = suite.run("--gputrace-limit-leaks=0", status=1)
    assert outcome.passed == ["test_tidy"] and "left 1 MiB" in outcome.failed["test_leak"]
