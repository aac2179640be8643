"""Pictures the HTML report of samples/training.c. Usage: screenshot.py PNG"""
import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image

from browser import Page, chromium
from harness import GPUTRACE, SAMPLES, Workspace

with tempfile.TemporaryDirectory() as folder, chromium() as driver:
    work = Workspace(Path(folder))
    shutil.copy(SAMPLES / "training", folder)
    work.run(GPUTRACE, "run", "--device-memory", "256M", "--", "./training", status=1)
    work.report("html", "-o", "report.html", status=0)
    page = Page(driver, work.path / "report.html", width=1280, height=1200)
    bottom = page.one("#flame").rect["y"] + page.one("#flame").rect["height"] + 12
    picture = Image.open(io.BytesIO(driver.get_screenshot_as_png())).convert("RGB")
    picture = picture.crop((0, 0, picture.width, int(bottom)))
    picture.quantize(256, Image.Quantize.MEDIANCUT).save(sys.argv[1], optimize=True)
