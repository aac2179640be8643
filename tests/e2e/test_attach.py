"""gputrace attach, on processes that are already running."""
import functools
import json
import os
import shutil
import signal
import sys
import time

import pytest

from harness import (BUILD, GIB, GPUTRACE, ROOT, SHIM, SIM, Workspace, kinds, line_of, missing, need, only,
                     top)

sys.path.insert(0, str(ROOT / "tests/attach"))
from services import answer, ask, build_service, compile_c, refusal, tell  # noqa: E402

SERVICE = "tests/attach/service.c"
FRAME, SCRATCH, OLD_BLOCKS, WORKERS = 4096, 512, 3, 4
CALLS = {"driver": "cuMemAlloc", "fixed-address": "cuMemAlloc", "runtime": "cudaMalloc",
         "static-runtime": "cuMemAlloc", "opencl": "clCreateBuffer"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("services")
    return functools.cache(lambda api: build_service(api, BUILD, folder))


class Scene(Workspace):
    def __init__(self, path, built):
        super().__init__(path)
        self.built, self.processes = built, []

    def start(self, *command, preload=False, **variables):
        self.processes.append(super().start(*command, preload=preload, **variables))
        return self.processes[-1]

    def ready(self, *command, **variables):
        process = self.start(*command, **variables)
        answer(process)
        return process

    def service(self, api="driver", **variables):
        return self.ready(self.built(api), **variables)

    def gated(self, library, *command, **variables):
        gate = compile_c("gate.c", self.path / "gate.so", "-shared", "-fPIC", "-Wl,--no-as-needed", library)
        return self.ready(*command, LD_PRELOAD=gate, **variables)

    def attach(self, pid, *options, through=(), **variables):
        tracer = self.start(*through, GPUTRACE, "attach", *options, pid, **variables)
        line = tracer.stderr.readline()
        if refusal(line):
            pytest.skip(f"BPF is refused here: {line.strip()}")
        assert f"attached to pid {pid};" in line
        return tracer

    def record(self, *orders, api="driver"):
        service = self.service(api)
        tracer = self.attach(service.pid)
        for order in orders:
            ask(service, *order)
        finish(tracer, signal.SIGINT)
        return service

    def need_attach(self):
        finish(self.attach(self.service().pid, "-o", "trial.bin"), signal.SIGINT)
        (self.path / "trial.bin").unlink()

    def need_namespaces(self):
        if self.run(need("unshare"), "--mount", "--pid", "--fork", "--mount-proc", "true").returncode:
            pytest.skip("namespaces are refused here")

    def refused(self, *command, **variables):
        result = self.run(*command, status=125, **variables)
        assert result.stderr.count("\n") == 1 and not (self.path / "trace.bin").exists()
        return result.stderr

    def process(self):
        return self.json("summary")["processes"][0]


@pytest.fixture
def scene(tmp_path, built):
    if os.uname().machine != "x86_64":
        pytest.skip("attach works only on x86-64")
    if not (BUILD / "gputrace-attach").exists():
        missing("libbpf or clang")
    scene = Scene(tmp_path, built)
    yield scene
    for process in scene.processes:
        process.kill()
        process.communicate()


def finish(tracer, number=None):
    if number:
        tracer.send_signal(number)
    assert tracer.wait(timeout=120) == 0
    return tracer.stderr.read()


def functions(finding):
    return [frame["function"] for frame in finding["stack"]]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def first_child(process):
    with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
        return int(children.read().split()[0])


@pytest.mark.parametrize("api", CALLS)
def test_a_leak_is_named_by_file_and_line_with_the_shims_counts_and_stack(scene, api):
    service = scene.record(("leak", 40), api=api)
    document = scene.json("check", status=1)
    leak = only(document, "growing")
    assert kinds(document, failing=True) == ["growing"]
    assert (leak["count"], leak["bytes"], leak["call"]) == (40, 40 * FRAME, CALLS[api])
    ours = [frame for frame in leak["stack"] if (frame["file"] or "").endswith("service.c")]
    assert [(frame["function"], frame["line"]) for frame in ours[:2]] == [
        ("decode_frame", line_of(SERVICE, "the leak")), ("serve", line_of(SERVICE, "each request"))]
    assert leak["threads"][0]["tid"] == service.pid
    assert any("totals start at the attach" in warning for warning in document["warnings"])

    twin = scene.service(api, preload=True, GPUTRACE_OUTPUT="shim.bin")
    ask(twin, "leak", 40)
    twin.communicate()
    shim, attach = scene.totals(trace="shim.bin"), scene.totals()
    assert attach["allocations"] == shim["allocations"] - OLD_BLOCKS == 80
    assert attach["frees"] == shim["frees"] == 40
    assert attach["allocated_bytes"] == shim["allocated_bytes"] - OLD_BLOCKS * FRAME == 40 * (FRAME + SCRATCH)
    same = only(scene.json("leaks", trace="shim.bin"), "growing")
    assert [frame["offset"] for frame in leak["stack"]] == [frame["offset"] for frame in same["stack"]]
    assert leak["fingerprint"] == same["fingerprint"]


@pytest.mark.parametrize("api", ["driver", "opencl"])
def test_a_sound_service_passes_though_it_frees_older_blocks_and_holds_one(scene, api):
    scene.record(("keep", 16), ("forget", OLD_BLOCKS), ("serve", 40), api=api)
    document = scene.json("check", status=0)
    assert [kind for kind in kinds(document) if kind != "churn"] == ["held"]
    assert only(document, "held")["bytes"] == FRAME
    assert scene.process()["end"] == "detached"


def test_a_double_free_is_misuse(scene):
    scene.record(("twice",))
    assert top(only(scene.json("misuse", status=1), "double-free"))["line"] == line_of(SERVICE, "second free")


def test_a_failure_keeps_its_size_and_reason(scene):
    scene.record(("fail", 100 * GIB), ("churn", 1), api="runtime")
    assert only(scene.json("oom", status=0), "recovered")["bytes"] == 100 * GIB
    assert scene.totals()["failures"] == 1


def comparable(scene, trace):
    """All that does not depend on addresses, time or the driver's answers to the shim's own questions.

    A buffer has a `destroy` only if a thread of the driver's was still using it at its release.
    """
    events = [event for event in scene.events(trace=trace) if event["event"] not in ("heartbeat", "destroy")]
    return [{key: event.get(key) for key in ("event", "call", "bytes", "result")} for event in events]


@pytest.mark.parametrize("client", ["driver_families linked", "driver_families_unlinked procaddress-ptsz",
                                    "runtime_families", "runtime_families_static"])
def test_every_cuda_family_agrees_with_the_drivers_ledger(scene, client):
    name, *route = client.split()
    program = scene.gated(SIM / "libcuda.so.1", SIM / "bin" / name, "all", "leak", *route,
                          SIM_CUDA_LEDGER="ledger.json")
    tracer = scene.attach(program.pid)
    families = [json.loads(line) for line in program.communicate("\n")[0].splitlines()]
    # Attach cannot tell that a release was the last, and says so.
    unseen = sum(family["reclaimed_count"] for family in families if family["family"] == "primary-release")
    assert (program.returncode, "cannot tell if that ended it" in finish(tracer)) == (0, unseen > 0)
    ledger, totals = json.loads((scene.path / "ledger.json").read_text()), scene.totals()
    assert ledger["allocations"] > 20
    for key in "allocations", "allocated_bytes", "failures":
        assert totals[key] == ledger[key], key
    assert totals["frees"] + totals["live_count"] == ledger["frees"] + ledger["live_count"] + unseen
    assert totals["live_bytes"] == ledger["live_bytes"]
    reclaimed = sum(f["count"] for f in scene.json("leaks")["findings"] if f["kind"] == "reclaimed")
    assert reclaimed == ledger["reclaimed_count"] - unseen > 0
    assert kinds(scene.json("misuse", status=0)) == []


def test_opencl_arguments_behind_pointers_give_the_shims_events(scene):
    shapes = compile_c("opencl_shapes.c", scene.path / "shapes", "-lOpenCL")
    program = scene.gated("-lOpenCL", shapes)
    tracer = scene.attach(program.pid)
    print(file=program.stdin, flush=True)
    answer(program)
    assert finish(tracer, signal.SIGINT) == ""
    scene.trace(shapes, GPUTRACE_OUTPUT="shim.bin")
    assert comparable(scene, "trace.bin") == comparable(scene, "shim.bin")
    assert scene.totals()["allocated_bytes"] == 64 * 32 * 4 + 16 * 8 * 4 * 4 + (1 << 20) + 7 * 1024


def test_a_program_that_nobody_here_wrote_gives_the_shims_totals(scene):
    command = [need("ffmpeg"), "-nostdin", "-loglevel", "error", "-init_hw_device", "cuda=gpu:0",
               "-filter_hw_device", "gpu", "-f", "lavfi", "-i", "testsrc=s=320x240:r=10:d=0.5", "-vf",
               "format=nv12,hwupload_cuda,hwdownload,format=nv12", "-f", "null", "-"]
    program = scene.gated(SIM / "libcuda.so.1", *command)
    tracer = scene.attach(program.pid)
    program.communicate("\n")
    assert (program.returncode, finish(tracer)) == (0, "")
    scene.trace(*command, GPUTRACE_OUTPUT="shim.bin")
    assert scene.totals() == scene.totals(trace="shim.bin") and scene.totals()["allocations"]


def test_threads_are_told_apart_and_a_forked_child_is_not_counted(scene):
    scene.record(("threads", 100), ("fork", 50), api="runtime")
    summary = scene.json("summary")
    assert [(t["name"], t["allocations"]) for t in summary["threads"]] == [("worker", 100)] * WORKERS
    assert len({thread["tid"] for thread in summary["threads"]}) == WORKERS
    assert (summary["totals"]["frees"], summary["totals"]["live_count"]) == (100 * WORKERS, 0)
    assert kinds(scene.json("misuse", status=0)) == []


def test_the_trace_is_folded_as_any_other(scene):
    service = scene.service()
    tracer = scene.attach(service.pid, GPUTRACE_KEEP=1)
    for _ in range(10):
        ask(service, "churn", 500)
    finish(tracer, signal.SIGINT)
    assert scene.process()["coarse_until_ns"] and scene.totals()["frees"] == 10 * 500


def test_a_device_is_named_only_once_the_thread_has_been_heard_to_choose_it(scene):
    scene.record(("churn", 1), ("threads", 1), api="runtime")
    named = [thread["devices"] for thread in scene.json("summary")["threads"]]
    assert named == [[]] + [["cuda:1"]] * WORKERS
    peak = scene.report("peak", status=0).stdout
    assert "\nunknown device: at most " in peak and "\ncuda:1: at most " in peak
    assert "\ncuda:1: peak " in scene.report("summary", status=0).stdout


@pytest.mark.parametrize("order, whole", [(("keep", 20000), True), (("signal",), True),
                                          (("keep", 100000), False)])
def test_a_stack_is_whole_or_marked_as_cut(scene, order, whole):
    scene.record(order)
    held = only(scene.json("leaks"), "held")
    assert functions(held)[0] == "keep_one"
    assert ("main" in functions(held), held["stack_cut"]) == (whole, not whole)


def test_duration_ends_it_and_the_path_takes_the_targets_pid(scene):
    service = scene.service()
    finish(scene.attach(service.pid, "--duration", "0.1", "-o", "%p.bin"))
    assert scene.json("summary", trace=f"{service.pid}.bin")["processes"][0]["end"] == "detached"
    ask(service, "churn", 1)


def test_the_trace_can_be_read_while_it_is_written(scene):
    service = scene.service()
    scene.attach(service.pid)
    ask(service, "churn", 7)
    eventually(lambda: scene.totals()["frees"] == 7)
    assert scene.process()["end"] == "running"


@pytest.mark.parametrize("ending, end, kind", [("exit", "exited", "unfreed"), ("exec", "exec", None),
                                               ("kill", "died", "held")])
def test_the_targets_own_end_is_recorded(scene, ending, end, kind):
    service = scene.service()
    tracer = scene.attach(service.pid)
    ask(service, "keep", 16)
    service.kill() if ending == "kill" else tell(service, ending, 7)
    finish(tracer)
    assert scene.process()["end"] == end
    assert ending != "exit" or scene.process()["exit_status"] == 7
    assert not kind or functions(only(scene.json("leaks"), kind))[-1] == "_start"


def test_dropped_events_are_counted_and_inconclusive(scene):
    service = scene.service()
    tracer = scene.attach(service.pid, "--buffer", "256K")
    tracer.send_signal(signal.SIGSTOP)
    os.waitpid(tracer.pid, os.WUNTRACED)
    ask(service, "churn", 1000)
    assert "the kernel dropped" in finish(tracer, signal.SIGCONT)
    totals = scene.totals()
    # A free whose return was dropped is both seen and lost.
    assert totals["allocations"]
    assert totals["allocations"] + totals["frees"] + totals["lost_events"] in (2000, 2001)
    assert scene.json("check", status=3)["verdict"] == "inconclusive"


def code_of_driver(pid):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
        line = next(line for line in maps if "libcuda" in line and "r-xp" in line)
        start, end = (int(number, 16) for number in line.split()[0].split("-"))
        memory.seek(start)
        return memory.read(end - start)


def test_the_target_runs_on_unharmed_when_the_tracer_is_killed(scene):
    scene.need_attach()
    service = scene.service()
    before = code_of_driver(service.pid)
    tracer = scene.attach(service.pid)
    assert code_of_driver(service.pid) != before
    tell(service, "serve", 200)
    eventually(lambda: scene.totals()["frees"])
    tracer.kill()
    answer(service)
    eventually(lambda: code_of_driver(service.pid) == before)
    ask(service, "churn", 1000)
    assert scene.process()["end"] == "unknown"
    assert scene.json("check", status=3)["verdict"] == "inconclusive"


def test_a_library_loaded_later_makes_the_verdict_inconclusive(scene):
    service = scene.service()
    tracer = scene.attach(service.pid)
    ask(service, "churn", 1)
    ask(service, "load")
    assert "libOpenCL" in tracer.stderr.readline()
    finish(tracer, signal.SIGTERM)
    assert any("after the attach" in warning for warning in scene.json("check", status=3)["warnings"])


def test_a_driver_that_was_replaced_on_disk_is_still_probed(scene):
    shutil.copy(SIM / "libcuda.so.1", scene.path)
    service = scene.service(LD_LIBRARY_PATH=scene.path)
    (scene.path / "libcuda.so.1").unlink()
    shutil.copy(SHIM, scene.path / "libcuda.so.1")
    tracer = scene.attach(service.pid)
    ask(service, "churn", 5)
    finish(tracer, signal.SIGINT)
    assert scene.totals()["allocations"] == 5


@pytest.mark.parametrize("from_inside", [False, True])
def test_a_process_in_a_container(scene, from_inside):
    scene.need_namespaces()
    inside = scene.path / "inside"
    inside.mkdir()
    container = scene.ready("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-c",
                            'mount -t tmpfs none "$0" && cp "$1" "$2" "$0" && exec "$0/driver"',
                            inside, scene.built("driver"), SIM / "libcuda.so.1", LD_LIBRARY_PATH=inside)
    outer_pid = first_child(container)
    pid = 1 if from_inside else outer_pid
    through = [need("nsenter"), "--target", outer_pid, "--mount", "--pid", "--wd"] if from_inside else []
    tracer = scene.attach(pid, through=through)
    ask(container, "leak", 40)
    os.kill(first_child(tracer) if from_inside else tracer.pid, signal.SIGINT)
    assert (f"--sysroot /proc/{pid}/root" in finish(tracer)) != from_inside
    assert not list(inside.iterdir())
    leak = only(scene.json("leaks", "--sysroot", f"/proc/{outer_pid}/root", status=1), "growing")
    assert (top(leak)["line"], leak["threads"][0]["tid"]) == (line_of(SERVICE, "the leak"), pid)


def test_single_probes_as_on_older_kernels(scene):
    """On a driver of a few calls, because such probes come off slowly."""
    driver = compile_c("small_driver.c", scene.path / "libcuda.so.1", "-shared", "-fPIC")
    service = scene.service(LD_LIBRARY_PATH=driver.parent)
    tracer = scene.attach(service.pid, GPUTRACE_SINGLE_PROBES=1)
    ask(service, "threads", 10)
    finish(tracer, signal.SIGINT)
    assert scene.totals()["allocations"] == scene.totals()["frees"] == 10 * WORKERS


def test_calls_that_are_left_by_longjmp_do_not_upset_later_ones(scene):
    driver = compile_c("small_driver.c", scene.path / "libcuda.so.1", "-shared", "-fPIC")
    service = scene.service(LD_LIBRARY_PATH=driver.parent)
    tracer = scene.attach(service.pid)
    ask(service, "abandon", 500)
    ask(service, "keep", 16)
    finish(tracer, signal.SIGINT)
    assert scene.totals()["allocations"] == 1 and scene.totals()["failures"] == 0
    assert functions(only(scene.json("leaks"), "held"))[:3] == ["keep_one", "keep_below", "obey"]


@pytest.mark.parametrize("arguments, words", [
    ([], "needs a pid"), (["service"], "is no pid"), (["0"], "is no pid"),
    (["4194304", "4194305"], "one pid"), (["--duration", "soon", "4194304"], "number of seconds"),
    (["--buffer", "1K", "4194304"], "256K"), (["--duraton", "1"], 'did you mean "--duration"'),
    (["4194304"], "there is no process 4194304")])
def test_bad_arguments_get_one_line(scene, arguments, words):
    """No pid is ever as high as these."""
    assert words in scene.refused(GPUTRACE, "attach", *arguments)


def test_a_process_with_no_gpu_library_gets_one_line(scene):
    shell = scene.ready("sh", "-c", "echo done; read line")
    assert "has loaded no GPU library" in scene.refused(GPUTRACE, "attach", shell.pid)


def test_missing_privileges_get_one_line(scene):
    scene.need_attach()
    powerless = [need("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    line = scene.refused(*powerless, GPUTRACE, "attach", scene.service().pid)
    assert "not allowed to look into" in line and "run as root" in line
    line = scene.refused(*powerless, GPUTRACE, "attach", scene.ready(*powerless, scene.built("driver")).pid)
    assert "not allowed to load BPF" in line and "run as root" in line


def test_a_kernel_without_btf_gets_one_line(scene):
    scene.need_attach()
    scene.need_namespaces()
    assert "CONFIG_DEBUG_INFO_BTF" in scene.refused(
        "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh",
        GPUTRACE, "attach", scene.service().pid)


def test_without_clang_the_rest_is_built_and_attach_says_so(scene):
    make = ["make", "-C", ROOT, f"BUILD={scene.path}", "CFLAGS=-O0"]
    assert "gputrace-attach" in scene.run(*make, "-n", status=0).stdout
    assert "gputrace-attach" not in scene.run(*make, "-n", "BPF_CC=false", status=0).stdout
    scene.run(*make, "BPF_CC=false", scene.path / "gputrace", status=0)
    assert "for want of: clang;" in scene.refused(scene.path / "gputrace", "attach", "4194304")


def test_gputrace_itself_needs_neither_libbpf_nor_libdw(work):
    libraries = work.run("ldd", GPUTRACE, status=0).stdout
    assert "libc.so" in libraries and "libbpf" not in libraries and "libdw" not in libraries


def test_top_reads_a_trace_while_attach_writes_it(scene):
    service = scene.service()
    tracer = scene.attach(service.pid)
    ask(service, "leak", 40)
    for _ in range(200):
        if scene.totals()["allocations"] == 80:
            break
        time.sleep(0.05)
    snapshot = scene.report("top", status=0).stdout
    assert "decode_frame" in snapshot and f"{40 * FRAME // 1024} KiB" in snapshot
    finish(tracer, signal.SIGINT)


def test_the_targets_allocator_switches_are_kept(scene):
    service = scene.service(AF_MAX_BUFFERS="target", API_TOKEN="hunter2")
    finish(scene.attach(service.pid, AF_MAX_BUFFERS="tracer"), signal.SIGINT)
    trace = (scene.path / "trace.bin").read_bytes()
    assert b"AF_MAX_BUFFERS\x06target" in trace and b"\x06tracer" not in trace and b"hunter2" not in trace
