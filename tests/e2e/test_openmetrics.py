"""`export --format openmetrics`, read by Prometheus's own tools."""
import contextlib
import json
import math
import random
import re
import signal
import socket
import subprocess
import textwrap
import time
import urllib.request

import pytest
from harness import GIB, KIB, MIB, REPORT, ROOT, Workspace, need
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse_strictly
from prometheus_client.parser import text_string_to_metric_families as parse_scrape
from synthetic import HOST, Trace

SECOND = 10**9
EXPORT = ("export", "--format", "openmetrics")
# It allocates as many MiB as each line says, or for a negative number makes and frees that many small blocks.
PUPPET = r"""
#include "blocks.h"
int main(void)
{
    use_device(0);
    for (long count; scanf("%ld", &count) == 1; fflush(stdout)) {
        if (count > 0)
            ALLOCATE(count << 20);
        else
            churn(-count, 4096);
        puts("done");
    }
}
"""


class Metrics:
    def __init__(self, text, parse=parse_strictly):
        self.samples = [sample for family in parse(text) for sample in family.samples]

    def all(self, name, **labels):
        return [sample for sample in self.samples
                if sample.name == f"gputrace_{name}" and labels.items() <= sample.labels.items()]

    def one(self, name, **labels):
        [sample] = self.all(name, **labels)
        return sample.value

    def by(self, label, name):
        return {sample.labels[label]: sample.value for sample in self.all(name)}


def export(work, trace, *options):
    if isinstance(trace, Trace):
        trace = trace.write(work.path / "trace.bin")
    text = work.report(*EXPORT, *options, trace=trace, status=0).stdout
    assert work.run(need("promtool"), "check", "metrics", input=text, status=0).stderr == ""
    return Metrics(text)


def test_devices_pools_and_sites(work):
    trace = Trace()
    slab = trace.allocate(64 * MIB, "reserve:3 main:9", handle=1 << 40)
    trace.pool_allocate("arena", slab, 10 * MIB, "tensor:4 main:10")
    trace.pool_free("arena", trace.pool_allocate("arena", slab + 10 * MIB, 20 * MIB))
    trace.allocate(5 * MIB, "scratch:5 main:11")
    trace.allocate(7 * MIB, "scratch:5 main:11", device=1)
    trace.allocate(2 * MIB, "pin:6 main:12", flags=HOST)
    trace.fail(9 * GIB)
    metrics = export(work, trace, "--label", "job_name=a b")
    assert metrics.by("device", "device_used_bytes") == {
        "cuda:0": 15 * MIB, "cuda:1": 7 * MIB, "host": 2 * MIB}
    assert metrics.one("device_reserved_bytes", device="cuda:0") == 69 * MIB
    assert metrics.one("device_capacity_bytes", device="cuda:0") == 8 * GIB
    assert metrics.one("pool_used_bytes", pool="arena", device="cuda:0") == 10 * MIB
    assert metrics.one("pool_reserved_bytes", pool="arena") == 64 * MIB
    assert metrics.one("site_used_bytes", site="tensor (src/app.c:4) < main (src/app.c:10)") == 10 * MIB
    idle = {"site": "reserve (src/app.c:3) < main (src/app.c:9)"}
    assert metrics.one("site_used_bytes", **idle) == 0
    assert metrics.one("site_reserved_bytes", **idle) == 54 * MIB
    assert metrics.one("out_of_memory_errors") == 1
    assert metrics.by("state", "processes") == {"running": 0, "ended": 1}
    assert all(sample.labels["job_name"] == "a b" for sample in metrics.samples)


@pytest.mark.parametrize("name", ["torch-kept-losses", "torch-kept-outputs-expandable", "torch-nccl"])
def test_real_traces_agree_with_the_summary(work, name):
    trace = ROOT / f"tests/data/h100/{name}.packed"
    metrics = export(work, trace)
    idle_in_drivers = sum(sample.value - metrics.one("pool_used_bytes", **sample.labels)
                          for sample in metrics.all("pool_reserved_bytes")
                          if sample.labels["pool"] != "PyTorch")
    reserved = sum(metrics.by("device", "device_reserved_bytes").values())
    assert reserved - idle_in_drivers == work.totals(trace=trace)["live_bytes"] > 0


def training(minutes, lost_at, batch=lambda: GIB):
    """It loads 2 GiB in its first minute, and then takes a step each second."""
    trace = Trace(pace=SECOND // 4)
    for _ in range(256):
        trace.allocate(8 * MIB, "load:1")
    for second in range(minutes * 60):
        trace.free(trace.allocate(batch(), "step:2"))
        if lost_at(second):
            trace.allocate(lost_at(second), "lose:3")
        trace.wait(1 if lost_at(second) else 2)
    return trace


@pytest.mark.parametrize("period", [1, 300], ids=["each step", "every five minutes"])
def test_growth_and_time_until_full(work, period):
    metrics = export(work, training(120, lambda second: 100 * KIB * period * (second % period == 0)))
    room = 8 * GIB - 2 * GIB - GIB - 7200 * 100 * KIB
    # A stretch of time holds a whole number of the rare blocks.
    precision = 0.1 if period == 1 else 0.35
    assert metrics.one("device_growth_bytes_per_second") == pytest.approx(100 * KIB, rel=precision)
    assert metrics.one("device_time_until_full_seconds") == pytest.approx(room / (100 * KIB), rel=precision)


def test_a_leak_that_begins_late_shows_within_minutes(work):
    metrics = export(work, training(300, lambda second: MIB * (second > 298 * 60)))
    assert metrics.one("device_growth_bytes_per_second") == pytest.approx(MIB, rel=0.1)


@pytest.mark.parametrize("lost_at", [lambda second: 0, lambda second: GIB * (second == 1700),
                                     lambda second: MIB * (second < 200)],
                         ids=["steady", "one jump", "a cache that has filled"])
def test_a_healthy_run_never_fills(work, lost_at):
    chance = random.Random(1)
    metrics = export(work, training(30, lost_at, lambda: chance.randrange(1, 1024) * MIB))
    assert metrics.one("device_growth_bytes_per_second") == 0
    assert metrics.one("device_time_until_full_seconds") == math.inf


def test_at_shows_an_earlier_moment(work):
    trace = Trace(pace=SECOND)
    trace.free(trace.allocate(MIB))
    assert export(work, trace).one("device_used_bytes") == 0
    assert export(work, trace, "--at", "1.5").one("device_used_bytes") == MIB


def test_labels_are_bounded_and_the_rest_is_summed(work):
    trace = Trace(uuids=range(1, 101))
    for number in range(1000):
        trace.allocate((number + 1) * KIB, f"site{number}:1")
    for number in range(30):
        slab = trace.allocate(KIB, f"slab{number}:1", handle=(number + 1) << 40)
        trace.pool_allocate(f"pool{number}", slab, 100)
    for device in range(1, 100):
        trace.allocate(KIB, device=device)
    metrics = export(work, trace)
    sites = {sample.labels["site"]: sample.value
             for sample in metrics.all("site_used_bytes", device="cuda:0")}
    assert set(sites) == {"(other)", *(f"site{number} (src/app.c:1)" for number in range(990, 1000))}
    assert sum(sites.values()) == 500500 * KIB + 3000
    pools = metrics.by("pool", "pool_used_bytes")
    assert (len(pools), sum(pools.values())) == (9, 3000)
    assert (len(metrics.all("device_used_bytes")), metrics.one("omitted_devices")) == (64, 36)


def awkward_trace():
    trace = Trace(host='no"de\n')
    names = ['a"b\\', "x\n# EOF\n", b"\xff", b"\xfe", "(other)", "n" * 900 + "1", "n" * 900 + "2"]
    for number, name in enumerate(names):
        slab = trace.allocate(KIB, ('quote"} 1\n:1',), handle=(number + 1) << 40)
        trace.pool_allocate(name, slab, 100)
    return trace


def test_names_stay_text_and_never_collide(work):
    assert export(work, awkward_trace()).by("pool", "pool_used_bytes") == {
        'a"b\\': 100, "x\\x0a# EOF\\x0a": 100, "\ufffd": 200, "(other)": 100, "n" * 197 + "...": 200}


@pytest.mark.parametrize("options, words", [
    (["--follow"], "needs a file"), (["--interval", "5"], "only to --follow"),
    (["--follow", "--interval", "0"], "expected seconds"), (["--label", "1a=b"], "NAME=VALUE"),
    (["--label", "device=b"], "in use"), (["--label", "a=1", "--label", "a=2"], "in use"),
    (["--follow", "-o", "x", "--at", "1"], "do not apply"), (["--follow", "-o", "no/folder"], "cannot write"),
    (["--follow", "--format", "csv"], "only to --format openmetrics")])
def test_bad_usage(work, options, words):
    Trace().write(work.path / "trace.bin")
    assert words in work.report(*EXPORT, *options, status=2).stderr


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("puppet")).compile("puppet", PUPPET)


@contextlib.contextmanager
def started(work, *command, **options):
    with work.start(*command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def tell(puppet, count):
    print(count, file=puppet.stdin, flush=True)
    assert puppet.stdout.readline() == "done\n"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def follow(work, trace):
    return started(work, REPORT, *EXPORT, "--follow", "--interval", "0.02", "-o", "gpu.prom", trace,
                   preload=False)


def wait_for_file(work, mebibytes, running):
    """The parser refuses a text without its last line, so each look also shows that the file is whole."""
    def is_there():
        if not (work.path / "gpu.prom").exists():
            return False
        metrics = Metrics((work.path / "gpu.prom").read_text())
        return ([sample.value for sample in metrics.all("device_used_bytes")] == [mebibytes * MIB]
                and metrics.one("processes", state="running") == running)

    wait_until(is_there)


def test_it_follows_a_folder_as_processes_come_and_go(work, program):
    with follow(work, "traces") as follower, started(work, program, GPUTRACE_OUTPUT="traces/") as first:
        tell(first, 100)
        wait_for_file(work, 100, running=1)
        with started(work, program, GPUTRACE_OUTPUT="traces/") as second:
            tell(second, 30)
            tell(first, 5)
            wait_for_file(work, 135, running=2)
        wait_for_file(work, 105, running=1)
        assert export(work, "traces").one("device_used_bytes") == 105 * MIB
        follower.send_signal(signal.SIGTERM)
        assert follower.wait(60) == 0
    assert work.files() == ["gpu.prom", "traces"]


def test_it_moves_on_to_the_next_run(work, program):
    with follow(work, "trace.bin"):
        for size in 10, 20:
            with started(work, program) as puppet:
                tell(puppet, size)
                wait_for_file(work, size, running=1)
                puppet.communicate()
            wait_for_file(work, 0, running=0)


def test_it_does_not_read_the_past_again(work, program):
    with started(work, program) as puppet, follow(work, "trace.bin"):
        tell(puppet, 1)
        tell(puppet, -100_000)
        tell(puppet, 1)
        wait_for_file(work, 2, running=1)
        # A reader that began anew would now find the trace damaged, and never see the next block.
        with open(work.path / "trace.bin", "r+b") as trace:
            trace.seek(8 * KIB)
            trace.write(bytes(KIB))
        tell(puppet, 4)
        wait_for_file(work, 6, running=1)
        assert export(work, "trace.bin").one("incomplete_processes") == 1


def test_node_exporter_serves_the_file(work):
    awkward_trace().write(work.path / "trace.bin")
    work.report(*EXPORT, "-o", "gpu.prom", status=0)
    # The server is handed a socket that is ours already, as systemd would do it.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen(
            ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh",
             need("prometheus-node-exporter"), "--web.systemd-socket", "--collector.disable-defaults",
             "--collector.textfile", f"--collector.textfile.directory={work.path}"], stdin=listener)
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            port = listener.getsockname()[1]
            text = direct.open(f"http://127.0.0.1:{port}/metrics", timeout=60).read().decode()
        finally:
            server.kill()
            server.wait()
    assert "\nnode_textfile_scrape_error 0\n" in text
    served, written = Metrics(text, parse_scrape), Metrics((work.path / "gpu.prom").read_text())
    for sample in written.samples:
        assert served.one(sample.name.removeprefix("gputrace_"), **sample.labels) == sample.value


def test_the_alert_of_the_manual_fires_for_a_leak_and_for_nothing_else(work):
    [rules] = re.findall(r"^    groups:\n(?:    .*\n)+", (ROOT / "doc/long-runs.md").read_text(), re.M)
    (work.path / "rules.yml").write_text(textwrap.dedent(rules))
    leaking = export(work, training(30, lambda second: MIB))
    healthy = export(work, training(30, lambda second: 0))

    def case(metrics, clock, alerts):
        """Repeats the real samples for 40 minutes, with the given series for their timestamp."""
        def series(sample):
            labels = ",".join(f"{name}={json.dumps(value)}"
                              for name, value in {**sample.labels, "instance": "n1"}.items())
            value = "Inf" if sample.value == math.inf else f"{sample.value:.0f}"
            return {"series": f"{sample.name}{{{labels}}}",
                    "values": clock if sample.name.endswith("timestamp_seconds") else " ".join([value] * 40)}

        return {"interval": "1m", "input_series": [series(sample) for sample in metrics.samples],
                "alert_rule_test": [{"eval_time": when, "alertname": "GpuMemoryRunningOut", "exp_alerts": due}
                                    for when, due in (("5m", []), ("30m", alerts))]}

    alert = {"exp_labels": {"device": "cuda:0", "instance": "n1", "severity": "warning"},
             "exp_annotations": {"summary": "cuda:0 on n1 will be full within six hours"}}
    cases = [case(leaking, "0+60x40", [alert]), case(healthy, "0+60x40", []), case(leaking, "0+0x40", [])]
    (work.path / "cases.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": cases}))
    work.run(need("promtool"), "test", "rules", "cases.yml", status=0)


def test_a_line_that_holds_little_by_each_of_many_stacks_is_summed(work):
    trace = Trace(uuids=(1,))
    for path in range(3000):
        trace.allocate(MIB, f"leak:4 walk:5 walk:6 main:{path + 1}")
        if path < 300:
            trace.allocate(2 * MIB, f"model:3 walk:5 walk:6 main:{path + 1}")
    sites = export(work, trace).by("site", "site_used_bytes")
    assert {site.split()[0]: size for site, size in sites.items()} == {"leak": 3000 * MIB, "model": 600 * MIB}
