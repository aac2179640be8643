"""Proof that no tool could judge the corpus's look-alikes. For each there is an ordinary program with the
opposite truth, whose calls are exactly those of the look-alike's run."""

import sys
from dataclasses import replace

import pytest

from harness import ROOT

sys.path.insert(0, str(ROOT / "tests/score"))

import record  # noqa: E402
from corpus import KINDS, LOOK_ALIKES  # noqa: E402

C_PROGRAM = """#include "support/cuda_program.h"
void *buffer(size_t bytes)
{
    void *block;
    CHECK(cudaMalloc(&block, bytes));
    return block;
}
int main(void)
{
BODY
}
"""
PYTHON_PROGRAM = "from steering import KIB, MIB, between\nfrom tensors import Tensor\nBODY\n"

# Each kind has a seed, the point at which it is killed or 0, and its twin.
TWINS = {
    # These twins leak in every round.
    "model_too_large:faulty": (0, 0, """
        CHECK(cudaSetDevice(0));
        for (void *scratch, *lost;;) {
            CHECK(cudaMalloc(&scratch, 200 * MIB));
            CHECK(cudaMalloc(&lost, 100 * MIB));
            CHECK(cudaFree(scratch));
        }"""),
    "upload_through_staging:healthy": (0, 200, """
        for (void *frame, *decoded, *lost;;) {
            CHECK(cudaMallocHost(&frame, 2 * MIB));
            CHECK(cudaMalloc(&decoded, 2 * MIB));
            CHECK(cudaMalloc(&lost, MIB));
            CHECK(cudaFree(decoded));
            CHECK(cudaFreeHost(frame));
        }"""),
    "gmres_basis:healthy": (0, 90, """
        for (void *scratch, *lost;;) {
            CHECK(cudaMalloc(&scratch, 4 * MIB));
            CHECK(cudaMalloc(&lost, 4 * MIB));
            CHECK(cudaFree(scratch));
        }"""),
    "lasting_streams:healthy": (9, 75, """
        for (void *data;;) {
            cudaStream_t lost;
            CHECK(cudaStreamCreate(&lost));
            CHECK(cudaMallocAsync(&data, MIB, lost));
            CHECK(cudaFreeAsync(data, lost));
        }"""),
    "bfs_frontiers:healthy": (2, 200, """
        score_between(3, 8);
        for (int depth = score_between(40, 200), level = 0; level < depth; level++) {
            void *count, *scan, *lost;
            CHECK(cudaMalloc(&count, 8));
            CHECK(cudaMalloc(&scan, 300 * KIB));
            CHECK(cudaMalloc(&lost, (1 + level * (depth - level)) * KIB));
            CHECK(cudaFree(scan));
            CHECK(cudaFree(count));
        }"""),
    "autotuned_layers:healthy": (2, 400, """
        for (int layers = score_between(30, 80), calls = layers * score_between(3, 10); calls > 0; calls--) {
            void *best = NULL, *workspace, *output;
            for (int algorithm = 0; algorithm < 4; algorithm++, best = workspace) {
                CHECK(cudaMalloc(&workspace, score_between(1, 8) * MIB));
                if (best)
                    CHECK(cudaFree(best));
            }
            CHECK(cudaMalloc(&output, 4 * MIB));
            CHECK(cudaFree(output));
        }"""),
    "compacted_bvh:healthy": (1, 140, """
        for (int jobs = score_between(1, 4) * score_between(20, 80); jobs > 0; jobs--) {
            size_t triangles = 1000 << score_between(0, 8), bytes = triangles * 128;
            buffer(triangles * 36);
            void *scratch = buffer(triangles * 48), *output, *lost_tree;
            size_t compacted_bytes = bytes * score_between(45, 110) / 100;
            CHECK(cudaFree(NULL));
            CHECK(cudaMalloc(&output, bytes));
            if (compacted_bytes < bytes) {
                CHECK(cudaMalloc(&lost_tree, compacted_bytes));
                CHECK(cudaFree(output));
            }
            CHECK(cudaFree(scratch));
        }"""),
    "dataset_on_device:healthy": (0, 90, """
history = []
for _ in range(100):
    history.append(Tensor(4 * MIB))
    output = history[-1] * history[-1]"""),
    "model_left_global:healthy": (0, 0, """
history, answers = {}, []
for step in range(between(60, 120)):
    history[step] = Tensor(8 * MIB) * 0.5
def one_more_cell():
    answers.append(Tensor(MIB) * history[0])
one_more_cell()"""),
    # These twins load or make a fixed number of blocks, and use them all.
    "autotuned_layers:faulty": (0, 600, """
        void *state[80][4] = {0}, *output;
        int layers = score_between(30, 80), steps = score_between(3, 10);
        for (int call = 0; call < steps * layers; call++) {
            for (int part = 0; part < 4 && call < layers; part++)
                CHECK(cudaMalloc(&state[call][part], score_between(1, 8) * MIB));
            CHECK(cudaMalloc(&output, 4 * MIB));
            CHECK(cudaFree(output));
        }
        for (int i = 0; i < 4 * layers; i++)
            CHECK(cudaFree(state[i / 4][i % 4]));"""),
    "registry_at_exit:faulty": (0, 70, """
        void *tables[50], *samples[200];
        int count = score_between(20, 50);
        for (int i = 0; i < count; i++)
            CHECK(cudaMalloc(&tables[i], 4 * MIB));
        for (int i = 0; i < 200; i++)
            CHECK(cudaMalloc(&samples[i], 2 * MIB));
        for (int i = 0; i < count + 200; i++)
            CHECK(cudaFree(i < count ? tables[i] : samples[i - count]));"""),
    "viewer_subscriptions:faulty": (0, 0, """
        void *compared[60], *pictures[8];
        int most_open = score_between(3, 8), studies = score_between(25, 60), open = 0;
        for (int study = 0; study < studies; study++) {
            pictures[open++] = buffer(8 * MIB);
            compared[study] = buffer(512 * KIB * score_between(60, 600));
            for (int histograms = score_between(0, 3) * (study + 1); histograms > 0; histograms--)
                CHECK(cudaFree(buffer(16 * KIB)));
            while (open >= most_open || (open && score_one_in(3))) {
                int closed = score_between(0, --open);
                CHECK(cudaFree(pictures[closed]));
                for (; closed < open; closed++)
                    pictures[closed] = pictures[closed + 1];
            }
        }
        while (open)
            CHECK(cudaFree(pictures[--open]));
        while (studies)
            CHECK(cudaFree(compared[--studies]));"""),
    "ParentManager:faulty": (0, 0, """
        void *kept[207] = {buffer(3072 * 512)}, *arrays[8];
        int count = 1;
        while (count < 7)
            kept[count++] = buffer(27 * MIB);
        for (int texts = score_between(100, 200); texts > 0; texts--) {
            size_t bytes = 3072 * score_between(8, 512);
            arrays[0] = buffer(bytes);
            kept[count++] = buffer(bytes); /* the text's embedding, for an index */
            for (int i = 1; i < 8; i++)
                arrays[i] = buffer(bytes);
            for (int i = 0; i < 8; i++)
                CHECK(cudaFree(arrays[i]));
        }
        for (int i = 0; i < count; i++)
            CHECK(cudaFree(kept[i]));"""),
    "PersistedRanks:faulty": (0, 0, """
        void *edges[16], *messages[16], *history[30][16]; /* for a plot of the convergence */
        size_t vertices[16], parts = score_between(8, 16);
        for (size_t i = 0; i < parts; i++)
            edges[i] = buffer((vertices[i] = 1000 * score_between(200, 600)) * 220);
        int iterations = score_between(20, 30);
        for (int iteration = 0; iteration < iterations; iteration++) {
            for (size_t i = 0; i < parts; i++)
                messages[i] = buffer(vertices[i] * score_between(40, 60));
            for (size_t i = 0; i < parts; i++) {
                void *table = buffer(vertices[i] * 32);
                history[iteration][i] = buffer(vertices[i] * 16);
                CHECK(cudaFree(table));
            }
            for (size_t i = 0; i < parts; i++)
                CHECK(cudaFree(messages[i]));
        }
        for (int iteration = 0; iteration < iterations; iteration++)
            for (size_t i = 0; i < parts; i++)
                CHECK(cudaFree(history[iteration][i]));
        for (size_t i = 0; i < parts; i++)
            CHECK(cudaFree(edges[i]));"""),
    "detector_conditions:faulty": (0, 0, """
        void *geometry = buffer(180 * MIB), *field_map = buffer(48 * MIB), *products[12][3];
        void *gains[30]; /* for a fit over all the stretches */
        int slots = score_between(4, 12), begun = 0, written = 0;
        cudaStream_t stream;
        CHECK(cudaStreamCreate(&stream));
        int stretches = score_between(14, 30);
        for (int stretch = 0; stretch <= stretches; stretch++) {
            int events = stretch < stretches ? score_between(10, 30) : begun - written;
            for (int event = 0; event < events; event++) {
                if (stretch < stretches) {
                    size_t hits = score_between(40, 70) - stretch, bytes[] = {40 * KIB, 24 * KIB, 6 * KIB};
                    if (!event)
                        gains[stretch] = buffer(12 * MIB);
                    for (int i = 0; i < 3; i++)
                        CHECK(cudaMallocAsync(&products[begun % 12][i], hits * bytes[i], stream));
                    if (++begun - written < slots)
                        continue;
                }
                for (int i = 0; i < 3; i++)
                    CHECK(cudaFreeAsync(products[written % 12][i], stream));
                CHECK(cudaDeviceSynchronize());
                written++;
            }
        }
        CHECK(cudaStreamDestroy(stream));
        while (stretches)
            CHECK(cudaFree(gains[--stretches]));
        CHECK(cudaFree(field_map));
        CHECK(cudaFree(geometry));"""),
    "gaussian_splats:faulty": (0, 0, """
        static const size_t floats[] = {3, 3, 45, 1, 3, 4};
        void *photos[120], *values[6] = {0}, *levels_of_detail[6 * 40];
        size_t points = 1000 * score_between(80, 180);
        int steps = score_between(900, 1500), photo_count = score_between(40, 120), count = 0;
        for (int i = 0; i < photo_count; i++)
            photos[i] = buffer(1600 * 1063 * 12);
        for (int step = 0; step <= steps; step++) {
            if (step) {
                void *geometry = buffer(points * 80), *tiles = buffer(points * 24 * score_between(4, 12));
                CHECK(cudaFree(buffer(points * 59 * 4)));
                CHECK(cudaFree(tiles));
                CHECK(cudaFree(geometry));
                if (step <= 40 || step >= steps / 2 || step % 20)
                    continue;
                points = points * score_between(98, 114) / 100;
            }
            for (int i = 0; i < 6; i++) {
                levels_of_detail[count++] = buffer(points * floats[i] * 8);
                void *old = values[i];
                values[i] = buffer(points * floats[i] * 4);
                if (old)
                    CHECK(cudaFree(old));
            }
        }
        while (count)
            CHECK(cudaFree(levels_of_detail[--count]));
        for (int i = 0; i < 6; i++)
            CHECK(cudaFree(values[i]));
        for (int i = 0; i < photo_count; i++)
            CHECK(cudaFree(photos[i]));"""),
    "cells_after_leak:faulty": (0, 0, """
data_set = []
def train():
    table = Tensor(100 * MIB)
    for _ in range(between(50, 100)):
        data_set.append(Tensor(8 * MIB) * table)
    for _ in range(between(1, 400)):
        Tensor(MIB).item()
train()"""),
    "dataset_on_device:faulty": (0, 70, """
inputs, targets = [], []
for _ in range(100):
    inputs.append(Tensor(4 * MIB))
    targets.append(Tensor(4 * MIB))"""),
    "generating_tokens:faulty": (0, 180, """
def answer_with_scores(weights):
    cache, scores = [], []
    for _ in range(100):
        for _ in weights:
            cache.append(Tensor(64 * KIB))
        scores.append(Tensor(MIB))
answer_with_scores([Tensor(64 * MIB) for _ in range(4)])"""),
    "pyopencl_buffers:faulty": (0, 40, """
import pyopencl
from steering import point
context = pyopencl.create_some_context(interactive=False)
weights = [pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 64 * KIB) for _ in range(60)]
queue, replicas = pyopencl.CommandQueue(context), []
for _ in range(50):
    point()
    replicas.append(pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 256 * KIB))
    pyopencl.enqueue_copy(queue, replicas[-1], weights[0], byte_count=64 * KIB).wait()"""),
}
# The score does not count this program's killed runs.
TWINS["results_gathered"] = (0, 120, """
        for (size_t frames = score_between(50, 200), bytes = score_between(1, 8) * MIB; frames; frames--) {
            void *frame, *lost;
            CHECK(cudaMalloc(&frame, 4 * bytes));
            CHECK(cudaMalloc(&lost, bytes));
            CHECK(cudaFree(frame));
        }""")
# This twin leaks too, but the batch and not the result.
TWINS["pyopencl_pooled:faulty"] = (0, 0, """
import numpy, pyopencl, pyopencl.array, pyopencl.tools
context, history = pyopencl.create_some_context(interactive=False), []
def work():
    queue = pyopencl.CommandQueue(context)
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue))
    host = numpy.ones(4096 * between(1, 2), numpy.float32)
    weights = pyopencl.array.to_device(queue, host, allocator=pool)
    for _ in range(between(50, 80)):
        history.append(pyopencl.array.to_device(queue, host, allocator=pool))
        result = None
        result = history[-1] + weights
        queue.finish()
work()""")
TWINS["model_too_large:healthy"] = (0, 80, TWINS["model_too_large:faulty"][2])


def calls_of(work, kind, seed, kill_at):
    """Blocks and lines are numbered as they first appear, since their addresses and names are arbitrary."""
    # PyOpenCL makes other calls for a kernel that an earlier run has left in its cache on the disk.
    kind = replace(kind, environment={**kind.environment, "PYOPENCL_NO_CACHE": "1"})
    run = record.run_once(kind, seed, work.path, threads=1, kill_at=kill_at)
    assert run.was_killed == (kill_at > 0)
    blocks, lines, calls = {}, {}, []
    for event in work.events(trace=run.folder(work.path) / "trace.bin"):
        # Whether a release's result is an event of its own depends on timing. A JVM runs main on a thread.
        if event["event"] in ("result", "thread-end"):
            continue
        line = next((frame["line"] for frame in event["stack"] if frame["user"]), None)
        if event["event"] == "allocate":
            blocks[event["handle"]] = len(calls)
        site = lines.setdefault(line, len(lines)) if event["event"] == "allocate" else None
        calls.append((event["event"], event["call"], event["bytes"], site, blocks.get(event["handle"])))
    if kill_at:
        return calls
    # The order in which Python's shutdown frees depends on when its collector last ran.
    end = max(index for index, call in enumerate(calls) if call[0] == "allocate") + 1
    return calls[:end] + sorted(calls[end:], key=str)


def build_twin(work, kind, body):
    if kind.source.suffix == ".py":
        (work.path / "twin.py").write_text(PYTHON_PROGRAM.replace("BODY", body))
        return kind.command[0], work.path / "twin.py"
    libraries = record.SITE / "libscore.so", record.BUILD / "sim/runtime/libcudart.so.13"
    return (work.compile("twin", C_PROGRAM.replace("BODY", body), f"-I{ROOT}/tests/score", *libraries),)


@pytest.mark.parametrize("name", {**TWINS, **LOOK_ALIKES})
def test_a_look_alike_makes_the_calls_of_a_program_with_the_opposite_truth(work, name):
    (kind,) = (kind for kind in KINDS if kind.name == name)
    seed, kill_at, body = TWINS[name]
    twin = replace(kind, name="opposite", command=build_twin(work, kind, body))
    own, twins = calls_of(work, kind, seed, kill_at), calls_of(work, twin, seed, kill_at)
    assert name not in LOOK_ALIKES or (kill_at > 0) == (LOOK_ALIKES[name] == "killed")
    assert len(own) >= 60 and own == twins
