"""The split of a whole card and what follows from it, against the simulator's ledger."""

import json

import pytest

from harness import GIB, MIB, ROOT, SIM, Workspace, kinds, line_of, only, top
from synthetic import Trace

SOURCE = "tests/e2e/clients/whole_card.c"
RUNTIME = (SIM / "runtime/libcudart.so.13", f"-Wl,-rpath,{SIM}/runtime")
NVML = {"LD_LIBRARY_PATH": f"{SIM}:{SIM}/nvml"}
CONTEXT = 300 * MIB


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("card")).compile(
        "whole_card", (ROOT / SOURCE).read_text(), *RUNTIME
    )


def record(work, client, *arguments, status=0, **variables):
    """Returns the ledger."""
    variables.setdefault("SIM_CUDA_CONTEXT_BYTES", CONTEXT)
    work.trace(client, *arguments, status=status, SIM_CUDA_LEDGER="ledger.json", **variables)
    return json.loads((work.path / "ledger.json").read_text())


def parts_in(ledger):
    card = ledger["cards"][0]
    return [
        ledger["devices"][0]["live_bytes"],
        card["pool_idle_bytes"],
        card["driver_bytes"],
        card["tenant_bytes"],
    ]


def parts(split, prefix=""):
    return [split[f"{prefix}{part}_bytes"] for part in ("blocks", "idle", "driver", "other")]


def card_of(work, *arguments):
    (device,) = work.json("summary", *arguments, status=0)["devices"]
    return device["card"]


def said(finding):
    return " ".join([finding["message"], *finding["advice"]])


def test_the_parts_are_those_of_the_ledger(work, client):
    ledger = record(work, client, "some_of_each", 24)
    assert parts_in(ledger) == [1024 * MIB, 300 * MIB, CONTEXT + 40 * MIB, 0]
    card = card_of(work)
    assert parts(card["fullest"]) == parts(card["at_peak"]) == parts_in(ledger)
    assert card["fullest"]["estimated"] and card["fullest"]["used_bytes"] == sum(parts_in(ledger))
    text = work.report("summary").stdout
    assert (
        "340 MiB  the driver's own (an estimate)" in text
        and "about 40 MiB for 10 modules from some_of_each" in text
    )
    roles = work.json("peak")["devices"][0]["roles"]
    assert (roles["idle"], roles["driver"]) == (300 * MIB, CONTEXT + 40 * MIB)


@pytest.mark.parametrize("pace", [0, 1000])
def test_a_free_at_the_time_of_the_peak_adds_nothing_to_it(work, pace):
    card_use, pool_size, from_pool, pool = 21, 23, 1 << 12, 77
    trace = Trace(pace=pace)
    trace.event(card_use, size=CONTEXT, device=1, kind=0)
    trace.time += 1000
    block = trace.allocate(GIB, flags=from_pool, other=pool)
    trace.event(pool_size, pool, GIB, device=1, kind=0)
    trace.free(block)
    trace.time += 1000
    trace.write(work.path / "trace.bin")
    assert parts(card_of(work)["at_peak"])[:2] == [GIB, 0]
    assert work.json("peak")["devices"][0]["roles"].get("idle", 0) == 0


def test_beside_another_tenant_the_first_context_is_not_claimed(work, client):
    ledger = record(work, client, "some_of_each", 24, SIM_CUDA_TENANT_BYTES=2 * GIB)
    split = card_of(work)["fullest"]
    assert parts(split) == [1024 * MIB, 300 * MIB, 40 * MIB, 2 * GIB + CONTEXT]
    assert split["used_bytes"] == sum(parts_in(ledger))
    assert "the program's context, other processes or unknown" in work.report("summary").stdout


@pytest.mark.parametrize("variables", [{}, {"SIM_NVML_IN_CONTAINER": 1}], ids=["host", "container"])
def test_nvml_makes_the_split_exact_at_a_failure(work, client, variables):
    ledger = record(
        work,
        client,
        "some_of_each",
        1500,
        status=1,
        SIM_CUDA_MEMORY=4 * GIB,
        SIM_CUDA_TENANT_BYTES=1200 * MIB,
        **NVML,
        **variables,
    )
    fatal = only(work.json("oom", status=1), "fatal")
    assert parts(fatal, "card_") == parts_in(ledger) and fatal["card_split"] == "listed"
    assert "Also on the card: pid 4000001 (/usr/bin/other-tenant) with 1.17 GiB." in fatal["advice"]
    assert card_of(work)["processes"] == [
        {"pid": 4000001, "name": "/usr/bin/other-tenant", "bytes": 1200 * MIB}
    ]


def test_a_list_in_which_the_program_cannot_be_found_settles_nothing(work, client):
    ledger = record(
        work,
        client,
        "some_of_each",
        2000,
        status=1,
        SIM_CUDA_MEMORY=4 * GIB,
        SIM_CUDA_TENANT_BYTES=1300 * MIB,
        SIM_NVML_IN_CONTAINER=1,
        **NVML,
    )
    fatal = only(work.json("oom", status=1), "fatal")
    assert (fatal["card_split"], fatal["card_used_bytes"]) == ("estimated", sum(parts_in(ledger)))
    assert "pid 4000001" in said(fatal) and "this program is among them" in said(fatal)


@pytest.mark.parametrize("variables", [{}, NVML], ids=["alone", "nvml"])
@pytest.mark.parametrize("tenant, request_mib, blame", [(3 * GIB, 4000, "elsewhere"), (0, 7000, "demand")])
def test_another_tenant_is_blamed_if_the_program_would_have_fitted(
    work, client, variables, tenant, request_mib, blame
):
    record(work, client, "some_of_each", request_mib, status=1, SIM_CUDA_TENANT_BYTES=tenant, **variables)
    assert only(work.json("oom", status=1), "fatal")["blame"] == blame


def test_a_tenants_name_stays_text(work, client):
    record(
        work,
        client,
        "some_of_each",
        7000,
        status=1,
        SIM_CUDA_TENANT_BYTES=GIB,
        SIM_NVML_TENANT_NAME="a\x1b[31m%s%n",
        **NVML,
    )
    for command in "summary", "oom", "dump":
        text = work.report(command).stdout
        assert "%s%n" in text and "\x1b" not in text


def test_modules_that_fill_the_card_come_first(work, client):
    record(work, client, "modules", 0, status=1, SIM_CUDA_MEMORY=4 * GIB)
    document = work.json("check", status=1)
    first, fatal = document["findings"][0], only(document, "fatal")
    loaded = (4 * GIB - CONTEXT - 200 * MIB) // (4 * MIB)
    assert (first["kind"], first["count"], first["driver_bytes"]) == ("objects", loaded, loaded * 4 * MIB)
    assert top(first)["line"] == line_of(SOURCE, "each unit's") and "cuModuleUnload" in said(first)
    assert fatal["blame"] == "driver" and "cuModuleUnload" in said(fatal)
    assert fatal["caused_by"] == only(document, "unaccounted")["caused_by"] == first["fingerprint"]
    assert "Hence fatal" in work.report("check").stdout
    record(work, client, "modules", 1, SIM_CUDA_MEMORY=4 * GIB)
    assert work.json("check", status=0)["findings"] == []


def test_a_pool_that_hoards_is_to_blame(work, client):
    ledger = record(work, client, "hoard", 0, status=1)
    fatal = work.json("check", status=1)["findings"][0]
    assert (fatal["kind"], fatal["blame"], fatal["idle_bytes"]) == ("fatal", "driver", 6500 * MIB)
    assert parts(fatal, "card_") == parts_in(ledger)
    assert "cuMemPoolTrimTo" in said(fatal) and f"whole_card.c:{line_of(SOURCE, '&threshold')}" in said(fatal)
    assert work.totals()["peak_bytes"] == ledger["peak_bytes"] == 7524 * MIB


@pytest.mark.parametrize(
    "remedy, left", [(1, 0), (2, 0), (3, 100 * MIB)], ids=["trim", "destroy", "threshold"]
)
def test_a_pool_gives_its_memory_back(work, client, remedy, left):
    assert record(work, client, "hoard", remedy)["cards"][0]["pool_idle_bytes"] == left
    assert work.json("check", status=0)["findings"] == []
    (pool,) = work.json("summary")["pools"]
    assert (pool["name"], pool["peak_reserved_bytes"], pool["reserved_bytes"]) == (
        "CUDA stream-ordered",
        6500 * MIB,
        left,
    )


def test_the_default_pool_is_followed_and_advice_is_in_the_runtimes_names(work, client):
    record(work, client, "default_pool", 1)
    (pool,) = work.json("summary")["pools"]
    assert [pool[key] for key in ("allocations", "used_bytes", "reserved_bytes", "peak_used_bytes")] == [
        3,
        0,
        300 * MIB,
        300 * MIB,
    ]
    record(work, client, "default_pool", 500, status=1, SIM_CUDA_MEMORY=GIB)
    assert "Call cudaMemPoolTrimTo" in said(only(work.json("oom"), "fatal"))


def test_pools_that_are_never_destroyed(work, client):
    record(work, client, "pool_per_job", 0, status=1)
    document = work.json("check", status=1)
    assert (document["findings"][0]["kind"], document["findings"][0]["call"]) == (
        "objects",
        "cuMemPoolCreate",
    )
    assert only(document, "fatal")["blame"] == "driver"
    record(work, client, "pool_per_job", 1)
    assert kinds(work.json("check", status=0), failing=True) == []


def test_running_out_of_address_space_is_told_as_that(work, client):
    record(work, client, "tables", 4 << 20, status=1)
    (fatal,) = work.json("check", status=1)["findings"]
    assert (fatal["kind"], fatal["call"]) == ("fatal", "cuMemAddressReserve")
    assert "ran out of address space for 4 TiB" in fatal["message"] and "not memory" in said(fatal)
    reserved = sum(event["bytes"] for event in work.events() if event["event"] == "create" and event["bytes"])
    assert fatal["address_space_bytes"] == reserved > 0
    record(work, client, "tables", 16)
    assert work.json("check", status=0)["findings"] == []


def test_contexts_are_told_with_what_they_hold(work, client):
    record(work, client, "contexts", 0)
    finding = work.json("check", status=1)["findings"][0]
    assert (finding["kind"], finding["count"], finding["driver_bytes"]) == ("objects", 6, 6 * CONTEXT)
    record(work, client, "contexts", 1)
    assert work.json("check", status=0)["findings"] == []
    assert card_of(work)["fullest"]["driver_bytes"] == CONTEXT


def test_growth_that_nvml_lists_for_the_program_is_unaccounted(work, client):
    record(work, client, "loop", SIM_CUDA_LAUNCH_BYTES=4 * MIB, **NVML)
    finding = only(work.json("leaks", status=0), "unaccounted")
    assert 800 * MIB < finding["bytes"] <= 400 * 4 * MIB + CONTEXT and not finding["fails"]
    record(work, client, "loop", **NVML)
    assert work.json("leaks", status=0)["findings"] == []


@pytest.mark.parametrize(
    "variables", [{}, NVML, {**NVML, "SIM_NVML_IN_CONTAINER": 1}], ids=["alone", "nvml", "container"]
)
@pytest.mark.parametrize("textures", [0, 1])
def test_a_tenant_that_grows_is_no_finding(work, client, variables, textures):
    """It grows at every call, so also between the two readings around each texture."""
    ledger = record(work, client, "loop", textures, SIM_CUDA_TENANT_GROWTH=MIB // 4, **variables)
    assert 512 * MIB < ledger["cards"][0]["tenant_bytes"] < 7 * GIB
    assert work.json("leaks", status=0)["findings"] == []


def test_readings_are_few(work, client):
    """After the first 64 they are a quarter of a second apart, and the run is stopped after 120 seconds."""
    assert 64 <= record(work, client, "pairs", 100_000)["calls"]["cuMemGetInfo_v2"] < 64 + 4 * 120


def test_no_reading_is_taken_during_a_capture(work, client):
    without, during = (
        record(work, client, "capture", count)["calls"]["cuMemGetInfo_v2"] for count in (0, 20)
    )
    assert without == during < record(work, client, "pairs", 20)["calls"]["cuMemGetInfo_v2"]


def test_no_context_is_made_for_a_reading(work, client):
    ledger = record(work, client, "no_context")
    assert parts_in(ledger) == [0, 0, 0, 0] and not any(
        "Retain" in call or "CtxCreate" in call for call in ledger["calls"]
    )
    assert work.json("summary")["devices"] == []


@pytest.mark.parametrize(
    "variables, flags", [({"GPUTRACE_DEVICE_MEMORY": "2G"}, []), ({}, ["--from", "0.000001"])]
)
def test_the_card_is_left_out_where_it_would_mislead(work, client, variables, flags):
    record(work, client, "some_of_each", 24, **variables)
    assert card_of(work, *flags) is None


def test_objects_that_cost_at_their_first_use_are_still_named(work, client):
    """The launch after each texture pays, so only NVML shows whose the memory is."""
    record(work, client, "texture_per_launch", status=1, SIM_CUDA_LAUNCH_BYTES=64 * MIB, **NVML)
    document = work.json("check", status=1)
    first, fatal = document["findings"][0], only(document, "fatal")
    assert (first["call"], fatal["call"], fatal["blame"]) == ("cuTexObjectCreate", "cuLaunchKernel", "driver")
    assert fatal["caused_by"] == first["fingerprint"]


def test_nvml_is_asked_at_once_on_a_card_that_is_shared(work, client):
    ledger = record(work, client, "some_of_each", 24, SIM_CUDA_TENANT_BYTES=2 * GIB, **NVML)
    split = card_of(work)["fullest"]
    assert parts(split) == parts_in(ledger) and not split["estimated"]


def test_the_pool_behind_graphs_keeps_their_memory(work, client):
    ledger = record(work, client, "graph_pool", 0, status=1, SIM_CUDA_GRAPH_POOL_BYTES=8 * GIB)
    fatal = only(work.json("oom", status=1), "fatal")
    assert parts(fatal, "card_") == parts_in(ledger) == [0, 6 * GIB, CONTEXT, 0]
    assert (
        fatal["blame"] == "driver"
        and '"CUDA graphs"' in said(fatal)
        and "cuDeviceGraphMemTrim" in said(fatal)
    )
    record(work, client, "graph_pool", 1, SIM_CUDA_GRAPH_POOL_BYTES=8 * GIB)
    assert work.json("check", status=0)["findings"] == []


PLUGIN = """#include <cuda.h>
#include <pthread.h>
static void *fail(void *result)
{
    CUcontext context;
    CUdeviceptr block;
    cuInit(0);
    cuCtxCreate(&context, 0, 0, 0);
    *(int *)result = cuMemAlloc(&block, 1ULL << 40);
    return 0;
}
int result;
__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, fail, &result);
    pthread_join(thread, 0);
}"""
LOADER = """#include <dlfcn.h>
int main(void) { return *(int *)dlsym(dlopen("./plugin.so", RTLD_NOW), "result"); }"""


def test_a_failure_while_the_loader_is_locked_does_not_wait_for_nvml_for_ever(work):
    work.compile("plugin.so", PLUGIN, "-shared", "-fPIC")
    work.trace(work.compile("app", LOADER), status=2, timeout=60, **NVML)
    assert only(work.json("oom"), "fatal")["card_split"] == "estimated"


def test_pools_are_destroyed_while_other_threads_read_them(work, client):
    """The simulated driver counts a question about a pool that is gone, which could crash a real one."""
    ledger = record(work, client, "pools_on_threads", 300)
    assert ledger["calls"]["cuMemPoolGetAttribute"] and "stale pool" not in ledger["calls"]
    assert work.json("leaks", status=0)["findings"] == []


EARLY_PLUGIN = """#include <cuda.h>
__attribute__((constructor)) static void start(void)
{
    CUcontext context;
    CUdeviceptr block;
    cuInit(0);
    cuCtxCreate(&context, 0, 0, 0);
    cuMemAlloc(&block, 1 << 20);
}"""
PATIENT_LOADER = """#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>
static int has_nvml(void) { return dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NOLOAD) != 0; }
int main(void)
{
    dlopen("./plugin.so", RTLD_NOW);
    usleep(300000);
    if (has_nvml())
        return 3;
    for (int i = 0; i < 50 && !has_nvml(); i++) {
        usleep(100000);
        cuCtxSynchronize();
    }
    return 0;
}"""


def test_nvml_is_put_off_while_a_constructor_runs(work):
    """It is not loaded behind the program's back either, but in a later call."""
    work.compile("plugin.so", EARLY_PLUGIN, "-shared", "-fPIC")
    work.trace(work.compile("app", PATIENT_LOADER), SIM_CUDA_TENANT_BYTES=GIB, **NVML)
    assert [process["bytes"] for process in card_of(work)["processes"]] == [GIB]


@pytest.mark.parametrize("end", [1, 2, 3], ids=["stream destroyed", "reset", "ended"])
def test_readings_go_on_however_a_capture_ends(work, client, end):
    record(work, client, "after_capture", end, status=1, SIM_CUDA_MEMORY=4 * GIB)
    fatal = only(work.json("oom", status=1), "fatal")
    assert fatal["blame"] == "driver" and "cuModuleUnload" in said(fatal)


def test_a_failure_during_a_capture_has_its_own_reading(work, client):
    ledger = record(work, client, "after_capture", 0, status=1, SIM_CUDA_MEMORY=4 * GIB, **NVML)
    fatal = only(work.json("oom", status=1), "fatal")
    assert (parts(fatal, "card_"), fatal["blame"]) == (parts_in(ledger), "driver")


@pytest.mark.parametrize("by_reset, failing", [(0, []), (1, ["objects"])])
def test_unaccounted_names_objects_that_are_gone_at_the_end(work, client, by_reset, failing):
    record(work, client, "clean_up", by_reset)
    document = work.json("leaks")
    finding = only(document, "unaccounted")
    assert top(finding)["line"] == line_of(SOURCE, "until the clean-up") and "300 modules" in said(finding)
    assert kinds(document, failing=True) == failing


def test_a_few_objects_may_go_with_each_jobs_context(work, client):
    record(work, client, "reset_per_job")
    assert work.json("leaks", status=0)["findings"] == []


def test_a_pool_whose_end_was_refused_is_still_followed(work, client):
    ledger = record(work, client, "refused_destroy", 500, status=1, SIM_CUDA_MEMORY=GIB)
    fatal = only(work.json("oom", status=1), "fatal")
    assert parts(fatal, "card_") == parts_in(ledger) == [0, 300 * MIB, CONTEXT, 0]
    assert fatal["blame"] == "driver" and "lower the release threshold" in said(fatal)


def test_piles_of_objects_have_their_size_and_are_among_the_holders(work, client):
    idle = record(work, client, "pool_per_job", 0, status=1)["cards"][0]["pool_idle_bytes"]
    assert only(work.json("check", status=1), "objects")["idle_bytes"] == idle == 61 * 128 * MIB
    assert "by site:\n     7.62 GiB  primed_pool" in work.report("oom").stdout
    record(work, client, "modules", 0, status=1, SIM_CUDA_MEMORY=4 * GIB)
    assert "by site:\n     3.51 GiB  work_units" in work.report("oom").stdout


def test_peak_says_if_the_card_was_fuller_at_another_time(work, client):
    """The last of the 300 modules of 4 MiB are not all read."""
    record(work, client, "clean_up")
    assert "The whole card was fullest later, with 1.4" in work.report("peak").stdout
    record(work, client, "some_of_each", 24)
    assert "fullest" not in work.report("peak").stdout


def test_in_a_container_a_much_larger_tenant_is_not_the_program(work, client):
    variables = {"SIM_CUDA_TENANT_BYTES": 6 * GIB, "SIM_NVML_IN_CONTAINER": 1, **NVML}
    ledger = record(work, client, "some_of_each", 2000, status=1, **variables)
    fatal = only(work.json("oom", status=1), "fatal")
    assert (parts(fatal, "card_"), fatal["card_split"]) == (parts_in(ledger), "listed")
    assert "Also on the card: pid 4000001" in said(fatal)


def test_in_a_container_the_programs_own_growth_is_not_put_down_to_a_small_tenant(work, client):
    variables = {"SIM_CUDA_TENANT_BYTES": 200 * MIB, "SIM_NVML_IN_CONTAINER": 1, **NVML}
    record(work, client, "loop", status=1, SIM_CUDA_LAUNCH_BYTES=64 * MIB, **variables)
    assert "Also on the card: pid 4000002" not in said(only(work.json("oom", status=1), "fatal"))


@pytest.mark.parametrize("launches", [600, 1000, 1500, 2500, 4096, 5000, 7000])
def test_growth_is_unaccounted_in_a_loop_that_only_launches(work, client, launches):
    record(work, client, "only_launches", launches, SIM_CUDA_LAUNCH_BYTES=MIB, **NVML)
    assert launches * MIB // 2 < only(work.json("leaks", status=0), "unaccounted")["bytes"]
    record(work, client, "only_launches", launches, SIM_CUDA_TENANT_GROWTH=MIB // 2, **NVML)
    assert work.json("leaks", status=0)["findings"] == []
