"""The pytest plugin on the frameworks' real wheels. Expected sizes are arithmetic."""
import re

import pytest

from harness import ROOT
from pytest_suites import INNOCENT, Suite
from rig import Rig


class RigSuite(Suite):
    """Runs the newest pytest, where the other tests of the plugin run Debian's."""

    def run(self, *arguments, **options):
        return super().run(*arguments, command=["python", "-m", "pytest"],
                           PYTHONPATH=f"{ROOT}/python:{ROOT}/.venv/newest-pytest", **options)


def test_the_newest_pytest_holds_nothing_that_is_taken_for_a_leak(rig):
    suite = RigSuite(rig)
    suite.tests(INNOCENT)
    outcome = suite.run("--gputrace-limit-leaks=0", status=1)
    assert (list(outcome.failed), len(outcome.passed), outcome.errors) == (["test_failed"], 17, {})


def test_a_skipped_subtest_does_not_excuse_its_test(rig):
    suite = RigSuite(rig)
    suite.tests("""
        kept = []

        @pytest.mark.parametrize("leaks", [False, True])
        def test_it(subtests, leaks):
            for number in range(3):
                with subtests.test(number=number):
                    buffer = Buffer(1)
                    if number == 1:
                        pytest.skip()
                    if leaks:
                        kept.append(buffer)
    """)
    outcome = suite.run("--gputrace-limit-leaks=0", status=1)
    assert list(outcome.failed) == ["test_it[True]"] and "left 2 MiB" in outcome.failed["test_it[True]"]


TORCH_TESTS = """
    import pytest, torch
    MIB = 1 << 20
    history = []
    pytestmark = pytest.mark.gpu_limit_leaks(0)

    def mebibytes(count):
        return torch.empty(count * MIB, dtype=torch.uint8, device="cuda")

    @pytest.mark.gpu_limit_memory("1 MiB")
    def test_first_use_of_the_context_the_pool_and_cublas():
        square = torch.ones(64, 64, device="cuda")
        square @ square

    @pytest.fixture(scope="module")
    def model():
        return torch.nn.Linear(2048, 2048).cuda()

    @pytest.mark.gpu_limit_memory("1 MiB")
    def test_a_shared_model(model):
        with torch.no_grad():
            model(torch.ones(4, 2048, device="cuda"))

    def test_training_on_the_autograd_thread():
        own = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten(), torch.nn.LazyLinear(4)).cuda()
        own.itself = [own]
        for _ in range(3):
            own(torch.ones(2, 3, 16, 16, device="cuda")).sum().backward()
        torch.optim.Adam(own.parameters()).step()

    def test_another_stream_and_pinned_memory():
        with torch.cuda.stream(torch.cuda.Stream()):
            square = torch.ones(64, 64).pin_memory().cuda()
            square @ square

    def test_the_state_that_a_recurrent_layers_dropout_keeps():
        history.append(torch._cudnn_init_dropout_state(0.5, True, 1, dtype=torch.uint8, device="cuda"))

    def test_a_modules_list():
        history.extend(mebibytes(64) for _ in range(5))  # list

    @pytest.mark.gpu_limit_memory("24 MiB")
    def test_hungry():
        mebibytes(100)  # hunger
        torch.cuda.empty_cache()

    def test_gradients_left_in_the_shared_model(model):
        model(torch.ones(4, 2048, device="cuda")).sum().backward()  # gradients
"""


@pytest.mark.parametrize("variables", [
    {},
    *(pytest.param({name: value}, marks=pytest.mark.frameworks) for name, value in [
        ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"), ("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True"),
        ("PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync")]),
], ids=lambda variables: "".join(variables.values()) or "default")
def test_pytorch(rig, variables):
    suite = RigSuite(rig)
    suite.tests(TORCH_TESTS, prelude="")
    outcome = suite.run("--gputrace", status=1, **variables)
    assert (len(outcome.passed), outcome.errors) == (5, {}), outcome.output
    for test, words, marker in [("test_a_modules_list", "left 320 MiB", "# list"),
                                ("test_hungry", "held 100 MiB", "# hunger"),
                                ("test_gradients_left_in_the_shared_model", "left 16 MiB", "# gradients")]:
        assert words in outcome.failed[test] and suite.line(marker) in outcome.failed[test]
    assert re.search(r"Left most behind:\n +320 MiB  test_it.py::test_a_modules_list", outcome.summary)


def test_no_limit_passes_if_pytorchs_pool_is_not_followed(rig):
    suite = RigSuite(rig)
    suite.tests("""
        import pytest, torch
        torch.empty(1, device="cuda")
        kept = []

        def test_in_a_slab_that_was_there():
            kept.append(torch.empty(1, device="cuda"))
    """, prelude="")
    outcome = suite.run("--gputrace-limit-leaks=0", status=1, GPUTRACE_POOLS=0)
    assert "inside PyTorch's pool are not followed" in outcome.failed["test_in_a_slab_that_was_there"]


@pytest.mark.frameworks
@pytest.mark.parametrize("framework, module, make", [
    ("cupy", "cupy", "cupy.ones((1024, 1024), 'f')"),
    ("jax", "jax.numpy", "jax.numpy.ones((1024, 1024)).block_until_ready()"),
    ("tensorflow", "tensorflow", "tensorflow.ones((1024, 1024))"),
])
def test_other_frameworks(tmp_path, framework, module, make):
    suite = RigSuite(Rig(tmp_path, framework))
    suite.tests(f"""
        import {module}
        kept = []

        def test_first_use():
            {make}

        def test_leak():
            kept.append({make})  # leak
    """, prelude="")
    outcome = suite.run("--gputrace-limit-leaks=64K", "--gputrace-limit-memory=9M", status=1)
    assert outcome.passed == ["test_first_use"], outcome.output
    assert "left 4 MiB" in outcome.failed["test_leak"] and suite.line("# leak") in outcome.failed["test_leak"]
