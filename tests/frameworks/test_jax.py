"""JAX's pools, held to JAX's own figures."""
import pytest

from bounded import assert_folding_changes_no_verdict
from harness import GIB, MIB, advice, only, top
from pool_checks import Usage, failing, failures, fatal_line, marked_line, pool_events, usage_by_device
from rig import Rig, printed

pytestmark = pytest.mark.frameworks

# JAX frees a buffer once the device is done with it, a little after the result is ready.
COUNTED = """
    import json, os, sys, threading, time
    import jax, numpy

    kept, layer = [], jax.jit(lambda square: jax.numpy.tanh(square * 2).sum(axis=0))

    def work(device):
        for step in range(100):
            square = jax.device_put(numpy.ones((64 << step % 3, 128), "float32"), device)
            kept.append(layer(square).block_until_ready())

    def figures():
        return {f"cuda:{device.id}": [device.memory_stats()[key]
                                      for key in ("num_allocs", "bytes_in_use", "peak_bytes_in_use")]
                for device in jax.devices()}

    threads = [threading.Thread(target=work, args=(jax.devices()[n % 2],)) for n in range(int(sys.argv[1]))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    numpy.asarray(kept[0])
    while sum(row[1] for row in figures().values()) > sum(array.nbytes for array in kept):
        time.sleep(0.01)
    print(json.dumps(figures()), flush=True)
    os._exit(0)
"""
LARGEST_ARRAY = 256 * 128 * 4


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, "jax")


@pytest.mark.parametrize("threads", [2, 6])
def test_figures_equal_jaxs(rig, threads):
    result = rig.record(rig.script(COUNTED), threads, timeout=100)
    expected = {device: Usage(*row) for device, row in printed(result).items()}
    recorded = usage_by_device(pool_events(rig, "JAX"))
    assert recorded.keys() == expected.keys()
    for device, usage in recorded.items():
        assert (usage.allocations, usage.in_use) == (expected[device].allocations, expected[device].in_use)
        assert usage.allocations >= 200
        # Each other thread on the device, JAX's own among them, may have had a block that was not recorded.
        assert 0 <= expected[device].peak - usage.peak <= (threads // 2) * LARGEST_ARRAY


def test_growing_lists_fail_on_their_lines_though_workers_launch_on_two_devices(rig):
    script = rig.script("""
        import jax, numpy
        from jax.sharding import Mesh, NamedSharding, PartitionSpec
        halves = NamedSharding(Mesh(numpy.array(jax.devices()), "rows"), PartitionSpec("rows"))
        whole, kept = jax.numpy.ones((256, 256)), []
        split = jax.device_put(numpy.ones((256, 256), "float32"), halves)
        layer = jax.jit(lambda batch: jax.numpy.tanh(batch * 2))
        for step in range(200):
            kept.append(whole * 2)  # one device
            kept.append(layer(split))  # two devices
    """)
    assert "Traceback" not in rig.record(script, flags=["--check"], status=1).stderr
    assert set(failing(rig)) == {("growing", "JAX", marked_line(script, name))
                                 for name in ("one device", "two devices")}
    assert "jax.clear_caches()" in rig.report("leaks").stdout
    blocks = [event for event in pool_events(rig, "JAX") if event["event"] == "allocate"]
    on_workers = [event for event in blocks if event["thread"] != "main"]
    assert [top(event)["line"] for event in on_workers] == [marked_line(script, "two devices")] * 400


def test_a_growing_list_fails_with_the_drivers_own_pool(rig):
    script = rig.script("""
        import jax
        whole, kept = jax.numpy.ones((256, 256)), []
        for step in range(200):
            kept.append(whole * 2)  # leak
    """)
    rig.record(script, flags=["--check"], status=1, XLA_PYTHON_CLIENT_ALLOCATOR="cuda_async")
    assert failing(rig) == [("growing", None, marked_line(script, "leak"))]


@pytest.mark.parametrize("preallocates", ["true", "false"])
def test_training_passes(rig, preallocates):
    rig.record(rig.script("""
        import collections, jax, numpy
        weights, window = jax.numpy.ones((256, 256)), collections.deque(maxlen=20)

        @jax.jit
        def update(weights, batch):
            loss, gradient = jax.value_and_grad(lambda w: jax.numpy.tanh(batch @ w).mean())(weights)
            return weights - 0.1 * gradient, loss

        for step in range(200):
            weights, loss = update(weights, numpy.ones((32 << step % 2, 256), "float32"))
            window.append(weights)
            float(loss)
    """), flags=["--check"], XLA_PYTHON_CLIENT_PREALLOCATE=preallocates)
    assert usage_by_device(pool_events(rig, "JAX"))["cuda:0"].peak >= 20 * 256 * 256 * 4


@pytest.mark.parametrize("checkpoints, leaked_mib", [(3, None), (None, 30)])
def test_logged_losses_are_a_note_apart_from_the_weights_that_come_with_them(rig, checkpoints, leaked_mib):
    rig.record(rig.script(f"""
        import collections, jax
        weights, losses, saved = jax.numpy.ones((512, 512)), [], collections.deque(maxlen={checkpoints})

        @jax.jit
        def update(weights):
            loss, gradient = jax.value_and_grad(lambda w: jax.numpy.tanh(w).mean())(weights)
            return weights - 0.1 * gradient, loss

        for step in range(600):
            weights, loss = update(weights)
            losses.append(loss)
            if step % 20 == 19:
                saved.append(weights)
        weights.block_until_ready()
    """))
    report = rig.json("check", status=int(bool(leaked_mib)))
    assert only(report, "accumulating")["bytes"] == pytest.approx(600 * 256, abs=2 * 256)
    leaks = [finding["bytes"] / MIB for finding in report["findings"] if finding["fails"]]
    # The last step's input may outlive it for a moment, and the first step has a stack of its own.
    assert leaks == [pytest.approx(leaked_mib, abs=2)] * bool(leaked_mib)


def test_ragged_batches_pass_though_each_shape_is_compiled(rig):
    rig.record(rig.script("""
        import jax, numpy
        for step in range(60):
            batch = jax.device_put(numpy.ones((32 + step * 37 % 400, 256), "float32"))
            (batch * 2).block_until_ready()
    """), flags=["--check"])


def test_an_out_of_memory_error_is_seen_even_as_a_devices_first_request(rig):
    script = rig.script(f"""
        import jax, numpy
        jax.device_put(numpy.zeros({GIB // 4}, "uint8"), jax.devices()[1]).block_until_ready()  # too much
    """)
    assert "RESOURCE_EXHAUSTED" in rig.record(script, status=1, SIM_CUDA_MEMORY=300 * MIB).stderr
    line = marked_line(script, "too much")
    assert failures(pool_events(rig, "JAX")) == [("cuda:1", GIB // 4, line)]
    assert fatal_line(rig, "JAX") == line
    assert "compiled function" not in advice(only(rig.json("oom"), "fatal"))


@pytest.mark.parametrize("statement, is_compiled", [
    ("jax.jit(jax.grad(energy))(jax.numpy.ones(1 << 22))", True),
    ("jax.numpy.ones((1 << 16, 1 << 16))", False)])
def test_a_compiled_function_that_needs_more_than_the_device_gets_advice(rig, statement, is_compiled):
    script = rig.script(f"""
        import jax

        def energy(field):
            return jax.lax.scan(lambda now, _: (jax.numpy.sin(now), None), field, length=1000)[0].sum()

        {statement}.block_until_ready()
    """)
    assert "RESOURCE_EXHAUSTED" in rig.record(script, status=1).stderr
    assert ("jax.checkpoint" in advice(only(rig.json("oom"), "fatal"))) == is_compiled


@pytest.mark.parametrize("memory, rows, call", [(GIB, 98304, "JAX's allocator"),
                                                (400 * MIB, 32768, "cuModuleLoadFatBinary")])
def test_an_error_that_is_raised_many_steps_late_is_fatal_also_after_a_fold(rig, memory, rows, call):
    script = rig.script(f"""
        import jax
        weights = [jax.numpy.ones((512, 512)) for _ in range(6)]

        def loss(weights, batch):
            for weight in weights:
                batch = jax.numpy.tanh(batch @ weight)
            return batch.mean()

        gradient = jax.jit(jax.grad(loss))
        for rows in 64, {rows}:
            for _ in range(40):
                changes = gradient(weights, jax.numpy.ones((rows, 512)))  # too much
                weights = [weight - 0.1 * change for weight, change in zip(weights, changes)]
        jax.block_until_ready(weights)
    """)
    assert "RESOURCE_EXHAUSTED" in rig.record(script, status=1, SIM_CUDA_MEMORY=memory).stderr
    fatal = only(rig.json("check", status=1), "fatal")
    assert (fatal["call"], top(fatal)["line"]) == (call, marked_line(script, "too much"))
    assert ("lower XLA_PYTHON_CLIENT_MEM_FRACTION" in fatal["advice"][0]) == call.startswith("cuModule")
    assert_folding_changes_no_verdict(rig)


@pytest.mark.parametrize("kept, kind", [("(loss, None)", "accumulating"), ("(loss, gradient)", "growing")])
def test_stacking_the_losses_does_not_excuse_the_gradients_kept_with_them(rig, kept, kind):
    rig.record(rig.script(f"""
        import jax
        weights, log = jax.numpy.ones((256, 256)), []
        step = jax.jit(jax.value_and_grad(lambda w: jax.numpy.tanh(w).mean()))
        for _ in range(100):
            loss, gradient = step(weights)
            weights = weights - gradient
            log.append({kept})
        jax.numpy.stack([loss for loss, _ in log]).block_until_ready()
    """))
    assert only(rig.json("leaks"), kind)["count"] >= 100


def test_an_unused_device_is_one_note(rig):
    script = rig.script("""
        import jax.numpy
        jax.numpy.ones(8).block_until_ready()  # first use
    """)
    rig.record(script)
    note = only(rig.json("oversub"), "imbalance")
    assert top(note)["line"] == marked_line(script, "first use")
    assert "CUDA_VISIBLE_DEVICES" in note["advice"][0]


def test_pools_can_be_left_alone(rig):
    rig.record(rig.script("import jax, numpy; jax.device_put(numpy.ones(8)).block_until_ready()"),
               GPUTRACE_POOLS=0)
    assert pool_events(rig, "JAX") == [] and rig.totals()["allocations"] > 0


@pytest.mark.parametrize("call, is_advised", [("jax.grad(roll_out)", True), ("roll_out", False)])
def test_a_gradient_that_does_not_fit_is_advised_checkpoints(rig, call, is_advised):
    rig.record(rig.script(f"""
        import jax

        def roll_out(state):
            states = [state]
            for _ in range(30):
                states.append(jax.numpy.tanh(states[-1]))
            return states[-1].mean()

        {call}(jax.numpy.ones((4096, 2048))).block_until_ready()
    """), status=1, SIM_CUDA_MEMORY=GIB)
    assert ("jax.checkpoint" in advice(only(rig.json("check"), "fatal"))) == is_advised


def test_a_list_of_a_gradients_outputs_is_not_advised_checkpoints(rig):
    rig.record(rig.script("""
        import jax

        def loss(state):
            hidden = jax.numpy.tanh(state)
            return hidden.mean(), hidden

        state, seen = jax.numpy.ones((2048, 1024)), []
        for step in range(400):
            gradient, hidden = jax.grad(loss, has_aux=True)(state)
            seen.append(hidden.block_until_ready())
            gradient.block_until_ready()
    """), status=1, SIM_CUDA_MEMORY=GIB)
    said = advice(only(rig.json("oom"), "fatal"))
    assert "A leak is to blame" in said and "jax.checkpoint" not in said
