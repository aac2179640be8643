"""The seeded part of `make score`, and the advice that the corpus's leaks get in each language."""

import sys

import pytest

from harness import MIB, PYTHON, ROOT, kinds, only

sys.path.insert(0, str(ROOT / "tests/score"))

import record  # noqa: E402
import score  # noqa: E402
import scoreboard  # noqa: E402
from corpus import KINDS  # noqa: E402


def test_the_seeded_part_meets_the_targets(tmp_path):
    results = score.score(score.quick_kinds(), score.QUICK_SEEDS, tmp_path, keep=False)
    assert len({result.run.kind for result in results}) >= 60
    assert not scoreboard.missed_targets(results), scoreboard.mistakes(results, score.how_to_repeat)


def report_on(work, name):
    (kind,) = (kind for kind in KINDS if kind.name == name)
    return work.json("check", trace=record.run_once(kind, 0, work.path, threads=1).folder(work.path))


@pytest.mark.parametrize("program, advice, foreign", [
    ("training_loop", "cudaFree", "clRelease"),
    ("unbalanced_retain", "each retain needs a release", "cudaFree"),
    ("loss_history", "the reference that keeps each object alive", "cudaFree"),
    ("pyopencl_arrays", "the reference that keeps each object alive", "clRelease"),
    ("UnclosedResult", "try-with-resources", "cudaFree"),
    ("boost_compute", "delete each one", "release"),
    ("arrayfire_arrays", "never gave it back", "Retained at"),
    ("arrayfire_arrays", "af_release_array", "delete"),
    ("move_assignment", "An assignment operator must free", "try-with-resources"),
    ("base_destructor", "a virtual destructor", "try-with-resources"),
    ("KeyWithoutEquals", "If a collection keeps", "cudaFree"),
    ("sub_buffers", "Release each sub-buffer", "cudaFree"),
    ("blas_handle_per_call", "with cublasDestroy", "cudaFree"),
    ("communicator_per_job", "with ncclCommDestroy", "cudaFree"),
])
def test_advice_is_in_the_users_language(work, program, advice, foreign):
    leak, = [finding for finding in report_on(work, program + ":faulty")["findings"]
             if finding["kind"] in ("growing", "objects")]
    said = " ".join(leak["advice"])
    assert advice in said and foreign not in said and "may not be the line" not in said


@pytest.mark.parametrize(
    "program, switch", [("pyopencl_pooled", "ImmediateAllocator"), ("tinygrad_same_size", "LRU=0")]
)
def test_a_leak_inside_a_silent_pool_says_so_and_names_the_other_line(work, program, switch):
    (kind,) = (kind for kind in KINDS if kind.name == program + ":faulty")
    advice = only(report_on(work, kind.name), "growing")["advice"]
    assert "may not be the line that leaks" in advice[-3] and f"{kind.line})" in advice[-2]
    assert switch in advice[-1]


@pytest.mark.parametrize("twin, expected", [("faulty", ["growing"]), ("healthy", [])])
def test_released_buffers_that_views_keep_alive_leak_without_any_step(work, twin, expected):
    (kind,) = (kind for kind in KINDS if kind.name == f"sub_buffers:{twin}")
    run = record.run_once(kind, 0, work.path, threads=1, kill_at=30)
    assert kinds(work.json("check", trace=run.folder(work.path)), failing=True) == expected


def test_mappings_are_no_leak_when_a_kill_falls_in_their_clean_up(work):
    (kind,) = (kind for kind in KINDS if kind.name == "address_space_exhausted:healthy")
    results = score.score([kind], [2], work.path)
    assert [result.mistake for result in results] == [None] * 4


def test_what_one_call_takes_for_a_handle_is_told_once(work):
    """The stand-in's cublasCreate allocates from three places."""
    document = report_on(work, "blas_handle_per_call:faulty")
    lines = [next(frame["line"] for frame in holder["stack"] if frame["user"])
             for holder in only(document, "fatal")["related"] if holder["role"] == "holder"]
    assert len(lines) == len(set(lines)) == 3
    assert "paths" not in only(document, "objects")


@pytest.mark.parametrize("function, kind", [("main", "growing"), ("run_batch", "accumulating")])
def test_a_list_that_dies_with_the_main_function_is_a_leak(work, function, kind):
    """Any other function may need its list until it returns."""
    (work.path / "script.py").write_text(f"""
from tensors import Tensor
def {function}():
    kept = []
    for step in range(50):
        kept.append(Tensor(1 << 20) * Tensor(1 << 10))
{function}()
""")
    environment = record.environment(KINDS[0], 0, threads=1, kill_at=0)
    (work.path / "tally").write_bytes(record.TALLY.pack(0, 0))
    work.run(PYTHON, "script.py", status=0, **environment)
    assert only(work.json("leaks"), kind)["bytes"] == 50 * MIB


@pytest.mark.parametrize("script", [
    "layers = [nn.Linear(8, 8) for _ in range(10)]; Tensor.ones(1, 8).sequential(layers).sum().item()",
    "model = [Tensor.ones(8, 8).contiguous().realize() for _ in range(60)]; (model[0] + 1).sum().item()",
], ids=["lazy", "realized"])
def test_a_tinygrad_model_and_one_short_step_pass(work, script):
    (work.path / "script.py").write_text("from tinygrad import Tensor, nn\n" + script.replace("; ", "\n"))
    work.trace(PYTHON, "script.py", CL=1)
    assert work.totals()["allocations"] >= 20
    work.report("check", status=0)
