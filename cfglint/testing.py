"""Helpers for testing rules, cfglint's own and a plugin's."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

from .linter import lint
from .results import Report

__all__ = ["check_examples", "lint_files"]

_FENCE = re.compile(r"^```(\w+) ([^\n]+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@contextmanager
def _inside(folder: Path) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def lint_files(folder: Path, files: Mapping[str, str | bytes], **options: Any) -> Report:
    """Write `files` into `folder`, and check its `config.py` from there.

    Unless asked for, there is no `dry_run`, and no `try_fixes`: each finding has the fix that its rule gave it.
    """
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with _inside(folder):
        return lint("config.py", **{"dry_run": False, "try_fixes": False, **options})


def check_examples(rule: str, page: str, wrong: Path, right: Path, **options: Any) -> None:
    """Assert that a page's "Wrong" example gets the rule's finding, and that its "Right" one gets no finding at all.

    Each example is written into its own folder, after the files of the page's "Given" section. A file is a code
    block that has a name after its language. A `mask` block is a grid of pixel values, and an `image` block is a
    size such as `64 x 48`. Each image has its own pixels, unless a colour follows, as in `64 x 48 black`.
    """
    found = lint_files(wrong, _example(page, "Wrong"), **options).findings
    assert rule in [finding.rule for finding in found], f"the wrong example of {rule} gets only {found}"
    found = lint_files(right, _example(page, "Right"), **options).findings
    assert not found, f"the right example of {rule} gets {found}"


def _example(page: str, heading: str) -> dict[str, str | bytes]:
    sections = dict(re.findall(r"^## (.+)\n((?s:.*?))(?=^## |\Z)", page, re.MULTILINE))
    assert _FENCE.search(sections.get(heading, "")), f'the page has no file under "## {heading}"'
    blocks = _FENCE.findall(sections.get("Given", "") + sections[heading])
    return {name: _picture(kind, name, body) if kind in ("mask", "image") else body for kind, name, body in blocks}


def _picture(kind: str, name: str, body: str) -> bytes:
    import io

    import numpy as np
    from PIL import Image

    if kind == "image":
        width, height, colour = re.findall(r"(\d+)\s*x\s*(\d+)\s*(.*)", body)[0]
        size, noise = (int(width), int(height)), hashlib.shake_128(name.encode()).digest(8 * 8 * 3)
        picture = Image.new("RGB", size, colour) if colour else Image.frombytes("RGB", (8, 8), noise).resize(size)
    else:
        grid = np.array([row.split() for row in body.splitlines()], int)
        picture = Image.fromarray(grid.astype(np.uint8 if grid.max() < 256 else np.uint16))
    encoded = io.BytesIO()
    picture.save(encoded, Image.registered_extensions()[os.path.splitext(name)[1].lower()])
    return encoded.getvalue()
