"""Writes the pictures of the HTML report from the sample data: docs/report.png and docs/sheet.png."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

REPOSITORY = Path(__file__).resolve().parents[1]
WIDTH = 960
TWO_STAGES = """
_base_ = 'sample_configs/cascade_rcnn.py'
load = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations', with_mask=True)]
flip, pack = dict(type='RandomFlip', prob=0.5), dict(type='PackDetInputs')
resize = dict(type='Resize', scale=(256, 192), keep_ratio=True)
mosaic = dict(type='CachedMosaic', img_scale=(256, 256), center_ratio_range=(0.9, 1.1))
train_dataloader = dict(dataset=dict(pipeline=[*load, resize, mosaic, flip, pack]))
custom_hooks = [dict(type='PipelineSwitchHook', switch_epoch=10, switch_pipeline=[*load, resize, flip, pack])]
train_cfg = dict(max_epochs=12)
"""


def open_report(page: Page, folder: Path, *arguments: str) -> None:
    command = [sys.executable, "-m", "cfglint", *arguments, "--format", "html", "--output", "report.html"]
    subprocess.run(command, cwd=folder)
    page.goto((folder / "report.html").as_uri())


def save(page: Page, name: str, top: float, last: str) -> None:
    """The page from `top` to the end of the `last` element."""
    end, file = page.locator(last).bounding_box(), REPOSITORY / "docs" / name
    clip = {"x": 0, "y": top, "width": WIDTH, "height": end["y"] + end["height"] + 10 - top}
    page.screenshot(path=file, full_page=True, clip=clip)
    Image.open(file).save(file, optimize=True)


def show_finding(page: Page, folder: Path) -> None:
    """The sample segmenter, with one pixel of one mask spoiled."""
    file = folder / "sample_configs/data/masks/labels/train/003.png"
    mask = Image.open(file)
    mask.putpixel((30, 20), 9)
    mask.save(file)
    open_report(page, folder, "sample_configs/segmenter.py")
    page.add_style_tag(content="#samples { display: none; }")
    save(page, "report.png", 0, "#labels")


def show_sheet(page: Page, folder: Path) -> None:
    """The sample detector with a mosaic that ends: one row of each training stage, and the classes."""
    (folder / "detector.py").write_text(TWO_STAGES)
    python = subprocess.check_output([REPOSITORY / "scripts/stacks.sh", "mm3"], text=True).strip()
    open_report(page, folder, "detector.py", "--python", python, "--device", "cpu")
    page.add_style_tag(content=".tile:nth-child(n + 5), .strip:nth-of-type(3) { display: none; }")
    save(page, "sheet.png", page.locator("#samples").bounding_box()["y"] - 10, "#samples .card:has(.classes)")
    file = REPOSITORY / "docs/sheet.png"  # A palette makes it a quarter of the size.
    Image.open(file).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(file, optimize=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        shutil.copytree(REPOSITORY / "sample_configs", Path(folder, "sample_configs"))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 600})
        show_finding(page, Path(folder))
        show_sheet(page, Path(folder))


if __name__ == "__main__":
    main()
