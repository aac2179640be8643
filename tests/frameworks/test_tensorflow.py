"""TensorFlow's pools, held to TensorFlow's own figures."""
import re
from collections import Counter

import pytest

from harness import GIB, MIB, advice, only, top
from pool_checks import Usage, failing, failures, fatal_line, marked_line, pool_events, usage_by_device
from rig import Rig, printed

pytestmark = pytest.mark.frameworks

COUNTED = """
    import json, os, sys, threading
    import numpy, tensorflow as tf

    kept = []

    @tf.function(input_signature=[tf.TensorSpec([None, None])])
    def layer(square):
        return tf.nn.relu(square @ square) + tf.tanh(square @ tf.transpose(square))

    def work(device):
        with tf.device(f"GPU:{device}"):
            for size in range(1, 40):
                square = tf.constant(numpy.ones((size * 4, size * 4), "float32")) * 2
                kept.append(tf.reduce_sum(layer(square), axis=0))
            tf.function(tf.strings.as_string)(kept[-1])  # This runs on the host, from pinned memory.

    tf.config.list_logical_devices()
    threads = [threading.Thread(target=work, args=(n % 2,)) for n in range(int(sys.argv[1]))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    tf.test.experimental.sync_devices()
    figures = [tf.config.experimental.get_memory_info(f"GPU:{device}") for device in (0, 1)]
    print(json.dumps(figures), flush=True)
    os._exit(0)
"""
LARGEST_TENSOR = (39 * 4) ** 2 * 4


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, "tensorflow")


def own_figures(rig, threads):
    """Python is told no count, so that comes from the allocator's log."""
    result = rig.record(rig.script(COUNTED), threads, TF_CPP_MIN_LOG_LEVEL=0,
                        TF_CPP_VMODULE="bfc_allocator=3")
    counts = Counter(re.findall(r"AllocateRaw GPU_(\d)_bfc +[1-9]\d* 0x", result.stderr))
    assert "AllocateRaw gpu_host_bfc" in result.stderr
    return {f"cuda:{device}": Usage(counts[str(device)], figures["current"], figures["peak"])
            for device, figures in enumerate(printed(result))}


@pytest.mark.parametrize("threads", [2, 6])
def test_figures_equal_tensorflows(rig, threads):
    expected, recorded = own_figures(rig, threads), usage_by_device(pool_events(rig, "TensorFlow"))
    assert recorded.keys() == expected.keys()
    for device, usage in recorded.items():
        assert (usage.allocations, usage.in_use) == (expected[device].allocations, expected[device].in_use)
        assert usage.allocations > 200
        # Each other thread on the device may have had a block that was not recorded yet, or no longer.
        assert 0 <= expected[device].peak - usage.peak <= (threads // 2 - 1) * 2 * LARGEST_TENSOR


def test_growing_lists_fail_on_their_lines_though_workers_run_a_function(rig):
    script = rig.script("""
        import tensorflow as tf
        weights, kept = tf.ones((256, 256)), []

        @tf.function
        def layer(batch):
            return tf.nn.relu(batch @ weights) + tf.tanh(weights @ batch)

        for step in range(200):
            hidden = weights * 2 + 1
            kept.append(hidden @ weights)  # eager
            kept.append(layer(hidden))  # function
            kept.append(tf.constant([float(step)] * 1024))  # constant
            kept.append(tf.reduce_sum(hidden))  # scalar
    """)
    rig.record(script, flags=["--check"], status=1)
    assert failing(rig) == [("growing", "TensorFlow", marked_line(script, name))
                            for name in ("eager", "function", "constant")]
    assert top(only(rig.json("leaks"), "accumulating"))["line"] == marked_line(script, "scalar")
    assert "GradientTape" in rig.report("leaks").stdout
    assert {event["thread"] for event in pool_events(rig, "TensorFlow")} > {"main"}


def test_a_healthy_loop_passes_though_tensorflow_keeps_a_scalar_for_each_batch_size(rig):
    rig.record(rig.script("""
        import collections, tensorflow as tf
        weights, window = tf.Variable(tf.ones((256, 256))), collections.deque(maxlen=20)
        for step in range(200):
            with tf.GradientTape() as tape:
                hidden = tf.nn.relu(tf.ones((32 + step * 37 % 400, 256)) @ weights)
                loss = tf.reduce_mean(hidden)
            weights.assign_sub(0.1 * tape.gradient(loss, weights))
            window.append(hidden)
    """), flags=["--check"])


def test_keras_trains_and_passes(rig):
    rig.record(rig.script("""
        import keras, numpy
        model = keras.Sequential([keras.layers.Dense(512, activation="relu"), keras.layers.Dense(10)])
        model.compile(optimizer="adam", loss="mse")
        model.fit(numpy.ones((2048, 256)), numpy.ones((2048, 10)), epochs=3, verbose=0)
    """), flags=["--check"])
    assert usage_by_device(pool_events(rig, "TensorFlow"))["cuda:0"].peak >= 3 * 256 * 512 * 4


def test_an_out_of_memory_error_is_seen_on_the_device_that_tensorflow_calls_0(rig):
    script = rig.script(f"""
        import tensorflow as tf
        tf.config.set_visible_devices(tf.config.list_physical_devices("GPU")[1], "GPU")
        held = tf.ones({MIB})
        tf.ones({2 * GIB})  # too much
    """)
    assert "ResourceExhaustedError" in rig.record(script, status=1).stderr
    line = marked_line(script, "too much")
    assert failures(pool_events(rig, "TensorFlow")) == [("cuda:1", 8 * GIB, line)]
    assert fatal_line(rig, "TensorFlow") == line


def test_tensorflows_profiler_still_sees_its_allocator(rig):
    rig.record(rig.script("""
        import tensorflow as tf
        with tf.profiler.experimental.Profile("profile"):
            tf.ones((256, 256)) * 2
    """))
    (profile,) = rig.path.glob("profile/**/*.xplane.pb")
    assert b"MemoryAllocation" in profile.read_bytes() and pool_events(rig, "TensorFlow")


@pytest.mark.parametrize("layers, keeps", [(40, False), (1, True)])
def test_the_tape_of_an_unfinished_step_is_no_leak(rig, layers, keeps):
    script = rig.script(f"""
        import tensorflow as tf
        weights, kept = tf.Variable(tf.ones((1024, 1024))), []
        for step in range(40):
            hidden = tf.ones((65536, 1024))
            with tf.GradientTape() as tape:
                for layer in range({layers}):
                    hidden = tf.nn.relu(hidden @ weights)  # layer
                loss = tf.reduce_mean(hidden)
            weights.assign_sub(tape.gradient(loss, weights))
            kept += [hidden] * {keeps}
    """)
    rig.record(script, status=1)
    assert (("growing", "TensorFlow", marked_line(script, "layer")) in failing(rig)) == keeps


@pytest.mark.parametrize("collects", [False, True])
def test_a_reloaded_model_is_cured_by_the_collection_that_is_advised(rig, collects):
    rig.record(rig.script(f"""
        import gc, tensorflow as tf
        module = tf.Module()
        module.weights = tf.Variable(tf.ones((1024, 1024)))
        module.apply = tf.function(lambda batch: batch @ module.weights, [tf.TensorSpec((8, 1024))])
        tf.saved_model.save(module, "saved")
        gc.disable()  # Chance decides whether the collector runs in so short a loop.
        for version in range(10):
            model = tf.saved_model.load("saved")
            if {collects}:
                gc.collect()
            for request in range(5):
                model.apply(tf.ones((8, 1024))).numpy()
    """))
    said = [advice(finding) for finding in rig.json("check")["findings"] if finding["fails"]]
    assert ["call gc.collect()" in text for text in said] == [True] * (not collects)
