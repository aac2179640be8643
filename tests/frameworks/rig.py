"""Runs scripts on the frameworks' real CUDA wheels. See tests/rig/README.md."""
import json
import textwrap

from harness import GPUTRACE, ROOT, SHIM, SIM, Workspace, missing

RUN = SIM / "run"
FRAMEWORKS = ROOT / ".venv/frameworks"
TORCH, OLDEST_TORCH = "torch-2.11", "torch-2.0"
DISTILGPT2 = FRAMEWORKS / "distilgpt2"


class Rig(Workspace):
    """A workspace whose commands all run in the rig, with the named folders of .venv/frameworks."""

    def __init__(self, path, *frameworks):
        super().__init__(path)
        self.frameworks = frameworks or (TORCH,)
        for name in self.frameworks:
            if not RUN.exists() or not (FRAMEWORKS / name / "needs.json").exists():
                missing(f"{name}, which `make rig-frameworks` installs,")

    def environment(self, preload=False, **variables):
        settings = {"LD_LIBRARY_PATH": None, "PYTHONPATH": None, "RIG_FRAMEWORKS": " ".join(self.frameworks)}
        return super().environment(False, **{**settings, **variables})

    def run(self, *command, preload=False, timeout=300, **options):
        """The shim is preloaded into the command alone, not into the rig's own shell."""
        return super().run(*self.in_rig(command, preload), timeout=timeout, **options)

    def start(self, *command, preload=True, **variables):
        return super().start(*self.in_rig(command, preload), **variables)

    def in_rig(self, command, preload):
        preloading = ["env", f"LD_PRELOAD={SHIM}", "GPUTRACE_QUIET=1"] if preload else []
        return [RUN, *preloading, *command]

    def script(self, source, name="script.py"):
        """Saves `source`, less its common indentation, and returns its path."""
        (self.path / name).write_text(textwrap.dedent(source).lstrip("\n"))
        return self.path / name

    def python(self, script, *arguments, status=0, **options):
        """Runs a script without gputrace."""
        return self.run("python", script, *arguments, status=status, **options)

    def record(self, script, *arguments, flags=(), status=0, **options):
        """Runs a script under `gputrace run`, which writes trace.bin."""
        return self.run(GPUTRACE, "run", "-o", "trace.bin", *flags, "--", "python", script, *arguments,
                        status=status, **options)


def printed(result):
    """The JSON on the last line of a script's output."""
    return json.loads(result.stdout.splitlines()[-1])
