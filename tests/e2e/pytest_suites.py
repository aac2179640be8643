"""Writes small test suites, and runs them with the pytest plugin as a user would."""
import textwrap
from xml.etree import ElementTree

from harness import BUILD, PYTHON, ROOT

# A user's own wrapper around the simulated driver.
DEVICE = """
import ctypes

cuda, MIB = ctypes.CDLL("libcuda.so.1"), 1 << 20
assert cuda.cuInit(0) == 0


def new_context():
    made = ctypes.c_void_p()
    assert cuda.cuCtxCreate_v2(ctypes.byref(made), 0, 0) == 0
    return made


context = new_context()


class Buffer:
    def __init__(self, mebibytes):
        self.address = ctypes.c_uint64()
        if cuda.cuMemAlloc_v2(ctypes.byref(self.address), ctypes.c_size_t(int(mebibytes * MIB))):
            raise MemoryError("out of memory")

    def __del__(self, free=cuda.cuMemFree_v2):
        if self.address:
            free(self.address)
"""

# Of these only test_failed fails, and none leaks.
INNOCENT = """
    import gc, logging, unittest

    @pytest.fixture(scope="session")
    def weights():
        return Buffer(100)

    @pytest.fixture(scope="module", params=[1, 2])
    def table(request):
        return Buffer(100)

    @pytest.fixture(scope="module")
    def late():
        return Buffer(100)

    @pytest.fixture(scope="module")
    def later(request):
        request.getfixturevalue("late")
        return Buffer(100)

    @pytest.fixture
    def batch():
        return Buffer(4)

    @pytest.fixture
    def holder():
        yield []

    def test_wider_fixtures(weights, table, batch):
        pass

    def test_a_wider_fixture_asked_for_later(request, batch):
        request.getfixturevalue("later")

    def test_a_function_fixture_asked_for_later(request):
        request.getfixturevalue("batch")

    def test_kept_by_a_function_fixture(holder):
        holder.append(Buffer(4))

    def test_young_cycle():
        cycle = [Buffer(4)]
        cycle.append(cycle)

    def test_old_cycle():
        cycle = [Buffer(4)]
        cycle.append(cycle)
        gc.collect()

    def test_raises():
        with pytest.raises(ZeroDivisionError) as caught:
            buffer = Buffer(4)
            1 / 0

    def test_monkeypatched(monkeypatch):
        monkeypatch.setattr(pytest, "kept", Buffer(4), raising=False)

    def test_own_context():
        made = new_context()
        cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(4 * MIB))
        cuda.cuCtxDestroy_v2(made)
        cuda.cuCtxSetCurrent(context)

    @pytest.mark.xfail(strict=True)
    def test_xfailed():
        buffer = Buffer(4)
        assert not buffer

    def test_skipped():
        buffer = Buffer(4)
        pytest.skip()

    def test_failed():
        buffer = Buffer(4)
        assert not buffer

    def test_after_a_failure():
        Buffer(4)

    class TestClass:
        @classmethod
        def setup_class(cls):
            cls.shared = Buffer(100)

        def setup_method(self):
            self.own = Buffer(4)

        def test_first(self):
            self.more = Buffer(4)

        def test_last(self, batch):
            logging.getLogger().error("made %s", Buffer(4))

    class Classic(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.shared = Buffer(100)

        def setUp(self):
            self.own = Buffer(4)

        def test_first_case(self):
            pass

        def test_last_case(self):
            pass

    def test_logged():
        logging.getLogger().error("made %s", Buffer(4))

    def test_last_of_all(batch, holder, weights):
        holder.append(Buffer(4))
"""

PRELUDE = "import pytest\nfrom device import *\n"
INSTALLED = {"PYTHONPATH": ROOT / "python", "BUILD": BUILD, "PYTEST_PLUGINS": "gputrace.pytest_plugin",
             "PYTEST_ADDOPTS": None, "COLUMNS": 200}


class Outcome:
    """What a session printed, and what its JUnit report says of each test."""

    def __init__(self, result, report):
        self.output = result.stdout + result.stderr
        self.summary = result.stdout.partition("= GPU memory =")[2]
        cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
        self.passed = [case.get("name") for case in cases if not len(case)]
        self.failed, self.errors, self.skipped = (
            {case.get("name"): found.text or "" for case in cases for found in case.iter(tag)}
            for tag in ("failure", "error", "skipped"))


class Suite:
    def __init__(self, work):
        self.work = work
        self.write("pytest.ini", "[pytest]\n")
        self.write("device.py", DEVICE)

    def write(self, name, text):
        (self.work.path / name).write_text(textwrap.dedent(text))

    def tests(self, source, prelude=PRELUDE):
        self.write("test_it.py", prelude + textwrap.dedent(source))

    def line(self, marker):
        """The place of the one line of the tests that holds `marker`."""
        lines = (self.work.path / "test_it.py").read_text().splitlines()
        [number] = [number for number, line in enumerate(lines, 1) if marker in line]
        return f"test_it.py:{number}"

    def run(self, *arguments, status, command=(PYTHON, "-m", "pytest"), **variables):
        report = self.work.path / "junit.xml"
        report.unlink(missing_ok=True)
        result = self.work.run(*command, "--junitxml=junit.xml", *arguments, status=status,
                               **{**INSTALLED, **variables})
        return Outcome(result, report)
