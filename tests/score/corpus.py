"""Every kind of program, with a label that says what is true of it, whatever gputrace says."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kind import BUILD, HERE, JAVA, PYTHON, ROOT, Kind, Plan
from labels import Healthy, Label, Leak, Note, Story

CLIENTS = ROOT / "tests/e2e/clients"
GIB = 1 << 30
# The simulator charges nothing for memory that is not touched, so by default the device is too large to fill.
SMALL_DEVICE = {"SIM_CUDA_MEMORY": str(8 * GIB)}
OPENCV = {"OPENCV_OPENCL_DEVICE": ":CPU:"}
ARRAYFIRE_LOG = {"environment": {"AF_TRACE": "mem"}, "prints_log": True, "points": 360}
TINYGRAD = {"environment": {"CL": "1"}, "has_threads": False, "points": 60}
FFMPEG = (
    "ffmpeg -v error -nostdin -init_hw_device opencl=o:0.0 -filter_hw_device o "
    "-f lavfi -i testsrc=s=320x240:r=10:d=2 "
    "-vf format=yuv420p,hwupload,avgblur_opencl,hwdownload,format=yuv420p -f null -"
).split()

HEALTHY = Healthy()
GROWING = Leak()
OBJECTS = Leak(("objects",))
# A vendor library's handle may be told as the object that it is, or by the blocks that it holds.
HANDLES = ("objects", "growing")
TOO_MUCH = Story(("fatal", "over-capacity"), blame=("demand",))


def single(path: str, label: Label, name: str = "", arguments: tuple[str, ...] = (), **options: Any) -> Kind:
    source = HERE / path
    command, plan = {
        ".c": ((BUILD / "score" / source.stem,), Plan.FOUR_RUNS),
        ".cpp": ((BUILD / "score" / source.stem,), Plan.FOUR_RUNS),
        ".py": ((PYTHON, source), Plan.TWO_RUNS),
        ".java": ((*JAVA, source.stem), Plan.ONE_RUN),
    }[source.suffix]
    if "points" in options:
        plan = Plan.ONE_RUN
    name = name or source.stem
    return Kind(name, name, (*command, *arguments), label, plan, source, **options)


def faulty(kind: Kind, label: Label, **changes: Any) -> Kind:
    return replace(kind, name=kind.name + ":faulty", is_faulty=True, label=label, **changes)


def twins(path: str, fault: Label, healthy: Label = HEALTHY, status: int = 0, **options: Any) -> list[Kind]:
    """Returns the healthy twin, and the faulty one, which exits with `status`."""
    is_unseen = options.pop("is_unseen", False)
    kind = single(path, healthy, **options)
    return [
        replace(kind, name=kind.name + ":healthy"),
        faulty(kind, fault, status=status, is_unseen=is_unseen),
    ]


def filling(path: str, fault: Label, status: int = 1, **options: Any) -> list[Kind]:
    """Returns twins whose fault fills the device. By default each worker has one of 8 GiB to itself."""
    return twins(path, fault, status=status, **{"environment": SMALL_DEVICE, "device_each": True, **options})


def unchanged(name: str, *command: str | Path, label: Label = HEALTHY, **options: Any) -> Kind:
    return Kind(name, name, command, label, Plan.UNCHANGED, has_threads=False, **options)


LEAKS = [
    *twins("c/training_loop.c", GROWING),
    *twins("c/short_inference.c", Leak(("unfreed",))),
    *twins("c/staged_loading.c", GROWING),
    *twins("c/error_path.c", GROWING),
    *twins("c/rare_leak.c", GROWING),
    *twins("c/late_leak.c", GROWING),
    *twins("c/epoch_leak.c", GROWING),
    *twins("c/video_pipeline.c", GROWING),
    *twins("c/lru_cache.c", GROWING),
    *twins("c/shape_cache.c", GROWING),
    *twins("c/ring_buffer.c", GROWING),
    *twins("c/double_buffering.c", GROWING),
    *twins("c/kv_cache.c", GROWING),
    *twins("c/recursion.c", GROWING),
    *twins("c/call_paths.c", GROWING),
    *twins("c/thread_per_request.c", GROWING),
    *twins("c/handoff.c", GROWING),
    *twins("c/sessions.c", GROWING),
    *twins("c/model_swap.c", GROWING),
    *twins("c/annotated_pool.c", GROWING, helpers=("pool_take", "gputrace_pool_alloc")),
    *twins("c/never_frees.c", Leak(("growing", "unfreed"))),
    *twins("c/reset_at_exit.c", GROWING),
    *twins("c/unbalanced_retain.c", GROWING, points=600, roles=("retain",)),
    *twins("c/arrayfire_arrays.c", GROWING, points=270, roles=("retain",)),
    *twins("cpp/plan_cache.cpp", GROWING),
    *twins("cpp/exception_path.cpp", GROWING),
    *twins("cpp/shared_pointer_cycle.cpp", GROWING),
    *twins("cpp/thread_pool.cpp", GROWING),
    *twins("cpp/known_pool.cpp", GROWING),
    *twins("python/loss_history.py", GROWING),
    *twins("python/last_layer_kept.py", GROWING),
    *twins("python/notebook.py", GROWING),
    *twins("python/memoized.py", GROWING),
    *twins("python/through_generated_code.py", GROWING),
    *twins("python/leak_after_handle.py", GROWING),
    *twins("python/worker_processes.py", GROWING),
    *twins("python/errors_kept.py", GROWING),
    *twins("java/UnclosedResult.java", GROWING, points=280),
    *twins("java/LeftToCleaner.java", GROWING, points=280),
]

OBJECT_LEAKS = [
    *twins("c/stream_per_job.c", OBJECTS),
    *twins("c/timing_events.c", OBJECTS),
    *twins("c/command_events.c", OBJECTS, points=350),
    *twins("c/context_per_encoder.c", OBJECTS),
    *twins("c/module_never_unloaded.c", OBJECTS, environment={"SIM_CUDA_MODULE_BYTES": "65536"}),
    *twins("c/communicator_per_job.c", Leak(HANDLES), device_each=True),
]

OUT_OF_MEMORY = [
    *filling("c/leak_until_full.c", Leak(blame=("leak",))),
    *filling(
        "c/blas_handle_per_call.c", Leak(HANDLES, ("leak",)), environment={"SIM_CUDA_MEMORY": str(2 * GIB)}
    ),
    *filling("python/cycle_holds_buffer.py", Leak(blame=("leak", "collector")), device_each=False),
    *filling("c/block_per_thread.c", TOO_MUCH, device_each=False),
    *filling("c/caught_failure.c", TOO_MUCH),
    *filling("c/unbounded_queue.c", Story(("fatal",), blame=("demand",))),
    *filling("c/checkpoint_copy_kept.c", TOO_MUCH, roles=("holder",)),
    *filling(
        "c/concatenate_ever_larger.c",
        Story(("accumulating", "fatal"), blame=("leak",), also=("accumulating",)),
        name="concatenate_until_full",
    ),
    *filling("c/collect_only_at_oom.c", Story(("flush-retry",), ("collector",)), 0, helpers=("new_array",)),
    *filling(
        "cpp/cache_starves_library.cpp",
        Story(("fatal",), blame=("cache",)),
        environment={"SIM_CUDA_MEMORY": "3000000000"},
    ),
    *filling(
        "cpp/split_segment.cpp",
        Story(("fatal", "fragmented"), blame=("cache", "fragmentation")),
        helpers=("malloc",),
    ),
]

OTHER_FAULTS = [
    *twins("c/concatenate_ever_larger.c", Note("accumulating"), Healthy(("accumulating",)), device_each=True),
    single("c/results_gathered.c", Note("accumulating"), must_end=True),
    single("c/workspace_resize.c", HEALTHY),
    *twins("c/shared_cache.c", Story(("gc-loop",)), helpers=("obtain",)),
    *twins(
        "c/ranks_pin_first.c",
        Note("imbalance"),
        Healthy(("imbalance",)),
        environment={"SIM_CUDA_DEVICES": "4"},
    ),
    *twins("c/register_never_undone.c", Story(("refused",), innocent_of=()), status=1),
    *twins("c/queue_runs_ahead.c", Note("deferred"), Healthy(("deferred",)), points=250),
    *twins("c/address_space_exhausted.c", Story(("fatal",), ("driver",)), status=1),
    *twins(
        "c/release_threshold.c",
        Story(("fatal",), ("driver",)),
        status=1,
        environment=SMALL_DEVICE,
        device_each=True,
    ),
    *twins("c/double_free.c", Story(("double-free",))),
    *twins("c/arrayfire_collector.c", Story(("gc-loop",)), points=1300),
    single("c/arrayfire_arrays.c", HEALTHY, "arrayfire_log", **ARRAYFIRE_LOG),
]

UNSEEN_FAULTS = [
    # These leak inside a pool that the tracer does not see into, so the driver's block is another line's.
    *twins(
        "python/pyopencl_arrays.py",
        GROWING,
        name="pyopencl_pooled",
        arguments=("pooled",),
        points=60,
        is_unseen=True,
    ),
    faulty(
        single("python/tinygrad_steps.py", HEALTHY, "tinygrad_same_size", ("same-size",), **TINYGRAD),
        GROWING,
        is_unseen=True,
    ),
]

REAL_LIBRARIES = [
    *twins("python/pyopencl_arrays.py", GROWING, points=60),
    *twins("python/opencv_frames.py", GROWING, points=60, environment=OPENCV),
    *twins("python/numba_batches.py", GROWING, points=60),
    *twins("python/tinygrad_steps.py", GROWING, **TINYGRAD),
    *twins("cpp/boost_compute.cpp", GROWING, points=60),
]

APPLICATIONS = [
    *twins("c/mesh_refinement.c", GROWING),
    # This leak is over once every layer is tuned.
    *twins("c/autotuned_layers.c", Leak(("growing", "unfreed"))),
    *twins("c/tree_rebuilt.c", GROWING),
    *twins("c/checked_wrapper.c", GROWING, helpers=("device_alloc",)),
    *twins("c/upload_through_staging.c", GROWING),
    *twins("c/halo_exchange.c", GROWING, environment={"SIM_CUDA_DEVICES": "4"}),
    *twins("c/gmres_basis.c", GROWING),
    *filling("c/batch_size_search.c", Leak(blame=("leak",))),
    *filling("c/model_too_large.c", TOO_MUCH),
    *twins("cpp/undo_history.cpp", GROWING),
    *twins("cpp/request_registry.cpp", GROWING),
    *twins("cpp/lazy_experts.cpp", GROWING),
    *twins("cpp/fixture_suite.cpp", GROWING),
    *twins("python/accumulated_gradients.py", GROWING),
    *twins("python/parameter_sweep.py", GROWING),
    *twins("python/replay_buffer.py", GROWING),
    *twins("python/history_in_main.py", GROWING),
    *twins("python/ctypes_history.py", GROWING, helpers=("__init__",)),
    *twins("python/beam_search.py", GROWING),
    *twins("python/async_server.py", GROWING),
    *twins("python/dataset_on_device.py", GROWING),
    *twins("python/pyopencl_buffers.py", GROWING, points=60),
    *twins("python/pyopencl_profiling.py", OBJECTS, points=60),
    *filling("python/activations_too_large.py", TOO_MUCH, device_each=False),
    *twins("c/streams_alone.c", OBJECTS),
    *twins("c/lasting_streams.c", OBJECTS),
    *twins("c/registry_at_exit.c", GROWING),
    *twins("c/texture_streaming.c", GROWING),
    *twins("python/array_regrown.py", Note("accumulating"), Healthy(("accumulating",))),
    *twins("python/generating_tokens.py", GROWING),
    *twins("python/model_left_global.py", GROWING),
    *filling("python/skips_long_batches.py", Leak(blame=("leak",)), device_each=False),
    *twins("c/nested_pools.c", GROWING, helpers=("gputrace_pool_alloc",)),
    *twins("c/stepped_solver.c", GROWING),
    *twins("c/spare_blocks.c", Story(("gc-loop",))),
    *twins("c/six_contexts.c", OBJECTS),
    *twins("python/cells_after_leak.py", GROWING),
    *twins("python/ctypes_handles.py", Leak(HANDLES)),
    *twins("python/ctypes_pointers.py", GROWING),
    *twins("python/process_per_trial.py", GROWING),
    *twins("java/ModelReload.java", GROWING, points=280),
    *twins("cpp/normalized_in_place.cpp", GROWING),
    *twins("c/consumed_inputs.c", GROWING),
    *twins("c/history_then_test.c", Note("accumulating"), Healthy(("accumulating",)), must_end=True),
]

ALONE: dict[str, Any] = {"has_threads": False}
LEFT_AT_EXIT = ("unfreed",)
# These were written without sight of the rules.
WRITTEN_BLIND = [
    *twins("c/bfs_frontiers.c", GROWING, **ALONE),
    *twins("c/blocked_matrix.c", GROWING, **ALONE),
    *twins("c/column_store.c", Leak(left=LEFT_AT_EXIT), Healthy(left=LEFT_AT_EXIT), **ALONE),
    *twins("c/converted_weights.c", GROWING, **ALONE),
    *twins("c/level_streaming.c", Leak(left=("reclaimed",)), Healthy(left=("reclaimed",)), **ALONE),
    *twins("c/multigrid.c", GROWING, **ALONE),
    *twins("c/recaptured_graph.c", OBJECTS, **ALONE),
    *twins("c/rush_hour.c", GROWING, **ALONE),
    *twins("c/seismic_shots.c", GROWING, **ALONE),
    *twins("c/sub_buffers.c", GROWING, points=60, roles=("view",), **ALONE),
    *twins("cpp/leased_staging.cpp", GROWING, helpers=("lease",), **ALONE),
    *twins("cpp/merged_segments.cpp", GROWING, **ALONE),
    *twins("cpp/move_assignment.cpp", GROWING, helpers=("Image::Image",), **ALONE),
    *twins("cpp/object_tracker.cpp", GROWING, **ALONE),
    *twins("python/pyopencl_genetic.py", GROWING, points=60, helpers=("__init__",), **ALONE),
    *twins("java/KeyWithoutEquals.java", GROWING, Healthy(left=LEFT_AT_EXIT), points=200, **ALONE),
    *twins("java/ThreadLocalScratch.java", GROWING, Healthy(left=LEFT_AT_EXIT), points=160, **ALONE),
    *twins("c/backprojection.c", GROWING),
    *twins("c/camera_reconnects.c", GROWING),
    *twins("c/line_search.c", GROWING, points=1600, helpers=("new_vector",)),
    *twins("c/mapped_vector.c", GROWING),
    *twins("c/neighbor_lists.c", GROWING),
    *twins("cpp/base_destructor.cpp", GROWING),
    # Loading the scene loses a bounded number of trees as well, by another path.
    *twins("cpp/compacted_bvh.cpp", Leak(left=LEFT_AT_EXIT)),
    *twins("cpp/voxel_map.cpp", GROWING),
    *twins("python/numba_pricers.py", GROWING, points=100),
    *twins("java/IteratorLimit.java", GROWING, points=2400),
    *twins("java/LateEvents.java", GROWING, points=800),
    *twins("c/boosted_trees.c", GROWING),
    *twins("c/image_pyramid.c", GROWING),
    *twins("c/voice_stealing.c", GROWING, points=750),
    *twins("cpp/tree_search.cpp", GROWING),
    *twins("cpp/viewer_subscriptions.cpp", GROWING),
    *twins("java/BroadcastJoin.java", GROWING, points=2400),
    *twins("java/DroppedFrames.java", GROWING, points=1000),
    *twins("c/window_resize.c", GROWING, **ALONE),
    # The free that the driver refuses is a fault as well.
    *twins("c/read_aligner.c", Leak(left=("wrong-free",))),
    *twins("c/weather_nests.c", GROWING),
    *twins("c/pulsar_search.c", OBJECTS),
    *twins("c/photo_previews.c", GROWING, points=1300, helpers=("new_image",), **ALONE),
    *twins("c/quantum_branches.c", GROWING),
    # This leak is over once no more points are added.
    *twins("cpp/gaussian_splats.cpp", Leak(("growing", "unfreed")), **ALONE),
    *twins("cpp/lora_adapters.cpp", GROWING),
    *twins("cpp/encrypted_inference.cpp", GROWING),
    *twins("cpp/detector_conditions.cpp", GROWING),
    *twins("python/forward_hooks.py", GROWING),
    *twins("python/federated_rounds.py", GROWING),
    *twins("python/metric_not_reset.py", GROWING),
    *filling("python/diffusion_upscale.py", TOO_MUCH, device_each=False, **ALONE),
    *twins("java/ParentManager.java", GROWING, points=1200, helpers=("allocateTensor", "combineWith")),
    *twins("java/PersistedRanks.java", GROWING, points=800),
]

UNCHANGED_PROGRAMS = [
    unchanged("clblast", "clblast_test_xaxpy"),
    unchanged("clfft", *"clFFT-client -c -x 1024 -p 2".split()),
    unchanged("ffmpeg", *FFMPEG),
    unchanged("clpeak", "clpeak", "--kernel-latency"),
    unchanged("viennacl", BUILD / "programs/viennacl"),
    *[
        unchanged(f"pyopencl_client_{mode}", PYTHON, CLIENTS / "pyopencl_client.py", mode)
        for mode in ("plain", "pooled", "svm", "backward")
    ],
    unchanged("opencv_blur", PYTHON, CLIENTS / "opencv_client.py", "blur", environment=OPENCV),
    unchanged(
        "opencv_plans",
        *(PYTHON, CLIENTS / "opencv_client.py", "dft"),
        label=GROWING,
        source=CLIENTS / "opencv_client.py",
        marker="a plan for",
        environment=OPENCV,
    ),
    unchanged("java_training", *JAVA, "FixedTraining"),
]

KINDS = [
    *LEAKS,
    *OBJECT_LEAKS,
    *OUT_OF_MEMORY,
    *OTHER_FAULTS,
    *UNSEEN_FAULTS,
    *REAL_LIBRARIES,
    *APPLICATIONS,
    *WRITTEN_BLIND,
    *UNCHANGED_PROGRAMS,
]

# Some runs of these kinds make exactly the calls of an ordinary program with the opposite truth, which
# tests/e2e/test_look_alikes.py proves for each. The value says whether that needs a kill. They count like all
# others, but the score is also given without them, and the seeded part of the tests leaves them out.
LOOK_ALIKES = {
    "autotuned_layers:faulty": "killed",
    "autotuned_layers:healthy": "killed",
    "bfs_frontiers:healthy": "killed",
    "cells_after_leak:faulty": "all",
    "compacted_bvh:healthy": "killed",
    "dataset_on_device:faulty": "killed",
    "dataset_on_device:healthy": "killed",
    "detector_conditions:faulty": "all",
    "gaussian_splats:faulty": "all",
    "generating_tokens:faulty": "killed",
    "gmres_basis:healthy": "killed",
    "lasting_streams:healthy": "killed",
    "model_left_global:healthy": "all",
    "model_too_large:faulty": "all",
    "model_too_large:healthy": "killed",
    "ParentManager:faulty": "all",
    "PersistedRanks:faulty": "all",
    "pyopencl_buffers:faulty": "killed",
    "registry_at_exit:faulty": "killed",
    "upload_through_staging:healthy": "killed",
    "viewer_subscriptions:faulty": "all",
}
