"""What gputrace adds to a bare allocation, and to a training step beside its peers.

The three transformers range from one that waits for the CPU to one that keeps an H100 busy. A result is too
close to tell if untraced runs differ among themselves by more than its distance from the target.
"""

import statistics
import subprocess

from trial import GPUTRACE, Stopped, add_test

TARGET_PERCENT = 1
ROUNDS = 7
STEPS_PER_ROUND = {"small": 20, "medium": 5, "large": 3}
# What the card must have for all the processes to hold the model at once.
CARD_GIB = {"small": 6, "medium": 40, "large": 70}
# Two processes of the same program differ in speed, so the two that matter most run three times each.
COPIES = {"plain": 3, "gputrace": 3, "history": 1}
THREAD_COUNTS = (1, 8, 64)
ROUNDS_OF_PAIRS = 3


def order_steps(worker, model, steps):
    worker.stdin.write(f"{model} {steps}\n")
    worker.stdin.flush()


def read_seconds(trial, worker):
    for line in worker.stdout:
        if line.startswith("seconds "):
            return float(line.split()[1])
        trial.log.append(line.rstrip())
    raise Stopped(f"a timed program ended early, with status {worker.wait()}")


def start_worker(trial, tool):
    script = trial.script("timed_steps", "torch")
    if tool == "gputrace":
        script = [GPUTRACE, "run", "-o", trial.new_trace(), "--", *script]
    elif tool == "history":
        script = [*script, "history"]
    elif tool == "sanitizer":
        script = [trial.need_tool("compute-sanitizer"), "--leak-check", "full", *script]
    return trial.start(script, {}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def warm_up(trial, workers, model, steps):
    for _, worker in workers:
        order_steps(worker, model, steps)
    for _, worker in workers:
        read_seconds(trial, worker)


def time_in_turns(trial, workers, model, rounds, steps):
    """Each tool's list of its processes' median times. Taking turns spreads the machine's drift over all."""
    times = [[] for _ in workers]
    for _ in range(rounds):
        for own_times, (_, worker) in zip(times, workers):
            order_steps(worker, model, steps)
            own_times.append(read_seconds(trial, worker))
    medians = {}
    for own_times, (tool, _) in zip(times, workers):
        trial.log.append(f"{model} {tool}: " + " ".join(f"{1000 * seconds:.3f}" for seconds in own_times))
        medians.setdefault(tool, []).append(statistics.median(own_times))
    return medians


def judge(added_percent, noise_percent):
    if abs(added_percent - TARGET_PERCENT) < noise_percent:
        return "too close to tell"
    return "met" if added_percent <= TARGET_PERCENT else "MISSED"


def training_step(trial):
    """Reports the figures, and fails only if a traced program does. Time is too noisy for a verdict."""
    workers = [(tool, start_worker(trial, tool)) for tool, copies in COPIES.items() for _ in range(copies)]
    for model, steps in STEPS_PER_ROUND.items():
        if trial.machine.device_bytes < CARD_GIB[model] << 30:
            trial.figures.append(f"{model} model: not timed, since it needs a card of {CARD_GIB[model]} GiB")
            continue
        warm_up(trial, workers, model, steps)
        medians = time_in_turns(trial, workers, model, ROUNDS, steps)
        plain = statistics.median(medians["plain"])
        added = {tool: 100 * (statistics.median(medians[tool]) / plain - 1) for tool in medians}
        noise = 100 * (max(medians["plain"]) - min(medians["plain"])) / plain
        verdict = judge(added["gputrace"], noise)
        trial.figures.append(f"{model} model, {1000 * plain:.2f} ms a step: "
                             f"gputrace {added['gputrace']:+.1f}% (target {TARGET_PERCENT}%: {verdict}), "
                             f"PyTorch's history {added['history']:+.1f}%; "
                             f"untraced runs differ by {noise:.1f}%")
    for _, worker in workers:
        worker.stdin.close()
    for tool, worker in workers:
        trial.log.append(worker.stdout.read())
        trial.expect_equal(f"status with {tool}", worker.wait(), 0)
    # The traces are alike, and packing one takes seconds.
    del trial.traces[1:]


def sanitized_step(trial):
    """Compute Sanitizer is so much slower that a few steps beside other tests give its order of magnitude."""
    trial.need_tool("compute-sanitizer")
    workers = [(tool, start_worker(trial, tool)) for tool in ("plain", "sanitizer")]
    warm_up(trial, workers, "small", 1)
    medians = time_in_turns(trial, workers, "small", 3, 3)
    trial.figures.append(f"small model: Compute Sanitizer takes about "
                         f"{medians['sanitizer'][0] / medians['plain'][0]:.0f} times as long")


def pairs_on_threads(trial):
    """Reports the times, and fails only if the trace does not have every pair."""
    program = trial.program("threads")
    for threads in THREAD_COUNTS:
        plain, traced = [], []
        for _ in range(ROUNDS_OF_PAIRS):
            plain.append(trial.run(program, threads).announced()["pair_seconds"])
            recording = trial.trace(program, threads)
            told, totals = recording.output.announced(), recording.report("summary")["totals"]
            traced.append(told["pair_seconds"])
            trial.expect_equal("allocations", totals["allocations"], told["allocations"])
            recording.expect_clean()
        trial.figures.append(f"a pair on {threads} thread(s): {1e6 * statistics.median(plain):.2f} µs plain, "
                             f"{1e6 * statistics.median(traced):.2f} µs traced; "
                             f"untraced runs differ by {1e6 * (max(plain) - min(plain)):.2f} µs")
    # The traces are alike.
    del trial.traces[1:]


def add_tests():
    no_kernels = "runs no kernels to time"
    add_test("cost-sanitizer", sanitized_step, slow=True, needs_hardware=no_kernels)
    add_test("cost-threads", pairs_on_threads, alone=True, needs_hardware="says nothing of a driver's speed")
    add_test("cost-training-step", training_step, alone=True, needs_hardware=no_kernels)
