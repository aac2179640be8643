"""The Python frameworks, against their own statistics. A fault must fail on its own line.

Where PyTorch's own allocator keeps the tensors, the figures must equal memory_stats() exactly. Each of the
other frameworks runs a healthy script and a growing list.
"""

from trial import UNSUPPORTED, Skipped, add_test

POOLS = {"torch": "PyTorch", "triton": "PyTorch", "jax": "JAX", "cupy": "CuPy"}
MODULES = {"opencl": [], "triton": ["torch", "triton"]}
SETTINGS = {
    # JAX takes three quarters of the card by default, which leaves too little for the tests beside it.
    # Its tuner picks kernels by their speed, so two runs with it need not give the same bits.
    "jax": {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.05", "XLA_FLAGS": "--xla_gpu_autotune_level=0"},
    # Each test would otherwise start a thread, and a compiler, for every core.
    "torch": {"OMP_NUM_THREADS": "2", "TORCHINDUCTOR_COMPILE_THREADS": "2"},
}
ALLOCATORS = {
    "expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    "uncached": {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},
}
# With these there is no pool, since each tensor is a call to the driver.
WITHOUT_POOL = ("async", "uncached")


class Script:
    """One scenario of a framework's script, with the settings that it runs under."""

    def __init__(self, framework, scenario, allocator=None, modules=()):
        self.framework, self.scenario = framework, scenario
        self.name = "-".join(filter(None, (framework, scenario, allocator)))
        self.source = f"scripts/with_{framework}.py"
        self.modules = [*MODULES.get(framework, [framework]), *modules]
        self.variables = {**SETTINGS.get(framework, {}), **ALLOCATORS.get(allocator, {})}
        self.pool = None if allocator in WITHOUT_POOL else POOLS.get(framework)

    def command(self, trial):
        return [*trial.script(f"with_{self.framework}", *self.modules), self.scenario]

    def trace(self, trial, statuses=(0,)):
        recording = trial.trace(*self.command(trial), statuses=(*statuses, UNSUPPORTED), **self.variables)
        if recording.output.status == UNSUPPORTED:
            raise Skipped(recording.output.complaint())
        return recording


def expect_statistics(trial, script, recording):
    """Every figure that the script announced is gputrace's too, at that moment."""
    announced = recording.output.announced()
    if script.framework == "opencl":
        figures = recording.report("summary")["totals"]
    elif script.pool:
        figures = recording.pool(script.pool, "--at", "announced")
    else:
        return
    for key in sorted(announced.keys() - {"digest", "parameter_bytes", "kept_bytes"}):
        trial.expect_equal(key, figures[key], announced[key])


def healthy(trial, script):
    recording = script.trace(trial)
    recording.expect_clean()
    expect_statistics(trial, script, recording)


def unchanged(trial, script):
    """Healthy, and with results that are bit for bit those of a run without the shim."""
    recording = script.trace(trial)
    recording.expect_clean()
    plain = trial.run(*script.command(trial), **script.variables).announced()
    trial.expect_equal("digest of the results", recording.output.announced()["digest"], plain["digest"])
    expect_statistics(trial, script, recording)


def computed_alike(trial, script):
    """The simulator's kernels do nothing, so there a result is whatever its block happened to hold."""
    (healthy if trial.machine.is_simulated else unchanged)(trial, script)


def leaking(trial, script):
    recording = script.trace(trial)
    recording.expect_failure(["growing"], script.source, script.scenario)
    expect_statistics(trial, script, recording)


def roles(trial, script):
    """AdamW keeps two numbers for each parameter."""
    recording = script.trace(trial)
    recording.expect_clean()
    trial.log.append(recording.text("peak"))
    found = recording.report("peak")["devices"][0]["roles"]
    parameter_bytes = recording.output.announced()["parameter_bytes"]
    for role, expected in ("parameters", parameter_bytes), ("optimizer", 2 * parameter_bytes):
        trial.expect_near(role, found[role], expected, expected // 20)


def caught_oom(trial, script):
    recording = script.trace(trial)
    recording.expect_clean()
    trial.expect(recording.findings("recovered"), "no failure is reported as recovered")
    expect_statistics(trial, script, recording)


def fatal_oom(trial, script):
    recording = script.trace(trial, statuses=(1,))
    trial.expect("OutOfMemoryError" in recording.output.stderr, "the script did not run out of memory")
    recording.expect_full_card(script.source, script.scenario)


def add(function, *script, modules=(), **options):
    script = Script(*script, modules=modules)
    add_test(script.name, function, script, **options)


def add_torch_tests():
    add(healthy, "torch", "compiled", slow=True, seconds=120, needs_hardware="cannot run compiled kernels")
    add(healthy, "torch", "fine-tuning", modules=["transformers"], slow=True)
    add(healthy, "torch", "generating", modules=["transformers"], slow=True,
        needs_hardware="computes no tokens")
    add(healthy, "torch", "nccl", slow=True, needs_hardware="has no NCCL")
    add(healthy, "torch", "convolutions", slow=True)
    add(healthy, "torch", "profiled")
    for scenario in ("training", "autocast", "graphs"):
        add(computed_alike, "torch", scenario, slow=True)
    for scenario in ("matmul", "ragged", "lengthening", "threads", "loader", "window"):
        add(healthy, "torch", scenario)
    for scenario in ("kept-losses", "kept-outputs", "kept-gradients", "summed-loss"):
        add(leaking, "torch", scenario)
    for allocator in ALLOCATORS:
        add(healthy, "torch", "ragged", allocator)
        add(leaking, "torch", "kept-outputs", allocator)
    add(healthy, "torch", "graphs", "async")
    add_test("torch-roles", roles, Script("torch", "training"))
    add(caught_oom, "torch", "caught-oom")
    add(fatal_oom, "torch", "fatal-oom", alone=True)


def add_tests():
    add_torch_tests()
    no_kernels = "runs no kernels"
    add(computed_alike, "jax", "training", slow=True)
    add(leaking, "jax", "kept-results", slow=True)
    add(computed_alike, "cupy", "products", slow=True)
    add(healthy, "cupy", "libraries", slow=True, needs_hardware="has no vendor libraries")
    add(leaking, "cupy", "kept-results")
    add(unchanged, "numba", "kernels", needs_hardware=no_kernels)
    add(unchanged, "numba", "copies")
    add(leaking, "numba", "kept-results")
    add(unchanged, "triton", "kernels", slow=True, needs_hardware=no_kernels)
    add(leaking, "triton", "kept-results", needs_hardware=no_kernels)
    add(healthy, "opencl", "buffers")
    add(leaking, "opencl", "kept-buffers")
