"""Runs Vulkan programs on Mesa's driver for the CPU."""
import json
from pathlib import Path
from typing import Any

from harness import BUILD, Workspace, line_of, missing, top

CASES, LINKED = BUILD / "vulkan/cases", BUILD / "vulkan/cases_linked"
VALIDATION = "VK_LAYER_KHRONOS_validation"


def manifest() -> Path:
    return next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None) or missing("lavapipe")


def driver() -> str:
    """The driver's library, for a program that goes past the loader."""
    return json.loads(manifest().read_text())["ICD"]["library_path"]


def settings(work: Workspace, **more: Any) -> dict[str, Any]:
    return {"VK_ICD_FILENAMES": manifest(), "XDG_RUNTIME_DIR": work.path, "MESA_SHADER_CACHE_DISABLE": "true",
            **more}


def on_card(work: Workspace) -> dict[str, Any]:
    """The variables that put the stand-in for a discrete card over the driver."""
    layer = {"name": "VK_LAYER_TEST_card", "type": "GLOBAL", "api_version": "1.3.0",
             "library_path": str(BUILD / "vulkan/libcard_layer.so"), "implementation_version": "1",
             "description": "A discrete card"}
    (work.path / "layers").mkdir(exist_ok=True)
    (work.path / "layers/card.json").write_text(json.dumps({"file_format_version": "1.1.2", "layer": layer}))
    return {"VK_LAYER_PATH": work.path / "layers", "VK_INSTANCE_LAYERS": layer["name"]}


def trace_case(work: Workspace, *case: str, program: Path = CASES, **options: Any) -> str:
    return work.trace(program, *case, **settings(work, **options)).stdout


def is_on_line(finding: dict[str, Any], marker: str) -> bool:
    """Whether the finding stands on the line of the cases that has this marker as its comment."""
    frame = top(finding)
    return (Path(frame["file"]).name, frame["line"]) == (
        "cases.c", line_of("tests/vulkan/cases.c", f"/* {marker} */"))
