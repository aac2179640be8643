"""Python frames under gputrace attach. The scripts note their own tracebacks, which are the oracle."""
import signal

import test_attach
from harness import KIB, PYTHON, kinds, line_of, only, top
from test_python import (NOTICE, SCRIPTS, SUPPORTED, UNSUPPORTED, by_block_size, frames, noted_stacks, on,
                         outline)

built, scene, finish = test_attach.built, test_attach.scene, test_attach.finish


def attach_to_script(scene, python, script, *arguments, **variables):
    """Attach is stopped until the program has gone, so it can know nothing but what the probes copied."""
    program = scene.ready(python.path, "-B", SCRIPTS / "when_told.py", SCRIPTS / script, *arguments)
    tracer = scene.attach(program.pid, "--buffer", "256M", **variables)
    tracer.send_signal(signal.SIGSTOP)
    output, _ = program.communicate("\n")
    assert program.returncode == 0
    tracer.send_signal(signal.SIGCONT)
    return noted_stacks(output), finish(tracer), by_block_size(scene.json("leaks")["findings"])


@on(SUPPORTED)
def test_stacks_equal_tracebacks(scene, python):
    noted, messages, sites = attach_to_script(scene, python, "shapes.py")
    assert len(noted) == 12 + 16 and messages == ""
    assert {size: frames(site, "python") for size, site in sites.items()} == noted
    assert outline(sites[11])[:5] == ["compare", "compare_by_way_of_python", "libc", "through_qsort",
                                      "<module>"]


@on([SUPPORTED[0], *SUPPORTED[-2:]])
def test_each_thread_has_its_own_frames(scene, python):
    noted, _, sites = attach_to_script(scene, python, "crowd.py")
    assert {size: (frames(site, "python"), site["count"]) for size, site in sites.items()} == {
        size: (stack, 20 * 50) for size, stack in noted.items()}


@on(SUPPORTED[-1:])
def test_a_deep_stack_keeps_its_innermost_frames(scene, python):
    noted, _, sites = attach_to_script(scene, python, "deep.py", 300, GPUTRACE_DEPTH=40)
    kept = frames(sites[1], "python")
    assert len(kept) >= 30 and kept == noted[1][:len(kept)] and sites[1]["stack_cut"]


@on(SUPPORTED[-1:])
def test_a_line_beyond_the_copied_table_is_unknown_and_never_wrong(scene, python):
    script = scene.path / "long.py"
    call = "cuda.cuMemAlloc_v2(out, noted({}))\n"
    script.write_text("from cuda_driver import *\nout = use_device()\n" + call.format(1) +
                      "a = len('')\n" * 9000 + call.format(2) + "print_noted()\n")
    _, _, sites = attach_to_script(scene, python, script)
    assert [top(sites[size])["line"] for size in (1, 2)] == [3, None]


@on(UNSUPPORTED[-1:])
def test_an_unknown_python_gets_a_note_and_native_stacks(scene, python):
    _, messages, sites = attach_to_script(scene, python, "deep.py", 3)
    assert messages.count(NOTICE) == 1
    assert sum(NOTICE in warning for warning in scene.json("leaks")["warnings"]) == 1
    assert {frame["lang"] for frame in sites[1]["stack"]} == {"native"}


def test_a_pyopencl_service_leaks_on_one_of_two_lines(scene):
    script = scene.path / "service.py"
    script.write_text("""
import pyopencl
context, kept = pyopencl.create_some_context(interactive=False), []
print("done", flush=True)
input()
for request in range(40):
    scratch = pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 64 << 10)
    kept.append(pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 64 << 10))
print("done", flush=True)
input()
""")
    service = scene.ready(PYTHON, script)
    tracer = scene.attach(service.pid)
    print(file=service.stdin, flush=True)
    assert service.stdout.readline() == "done\n"
    finish(tracer, signal.SIGINT)
    document = scene.json("leaks", status=1)
    leak = only(document, "growing")
    assert (leak["bytes"], top(leak)["line"]) == (40 * 64 * KIB, line_of(script, "kept.append"))
    assert kinds(document, failing=True) == ["growing"]
