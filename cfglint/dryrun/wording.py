"""Puts what the guard and the stack show into words, for the dry run and for `cfglint run` alike."""

from __future__ import annotations

import re
from typing import Sequence

from ..guest.protocol import BadIndex, Crash, Frame, Stage
from ..guest.stack import GUEST, INSTALLED
from ..wording import count, listing, short_path

FRAMES_SHOWN = 5
PLUMBING = (
    "mmengine/registry/",
    "mmcv/utils/registry.py",
    "mmcv/runner/fp16_utils.py",
    "/losses/utils.py",
    "mmengine/config/",
    "mmcv/utils/config.py",
)
DUMPED_DICT = re.compile(r"""^'(?=`cfg`)|(?<=the key "type"), but got .*""")  # The finding shows that dict's place.
OPERATORS = {"index": "indexing", "index_put": "indexed assignment", "nll_loss2d": "nll_loss"}
VIOLATION_OUTCOME = "the job stops there: on a GPU with a device-side assert, on a CPU with an exception"
STAGES = {
    "import": "importing torch and the framework",
    "config": "loading the config",
    "script": "in its script",
    "build": "building the {split} data",
    "load": "loading a {split} sample",
    "train": "in a training step",
    "validate": "predicting a {split} batch",
    "evaluate": "evaluating the {split} predictions",
    "hook": "in a hook",
    "resume": "resuming from its own checkpoint",
}


def stage_of(stage: Stage) -> str:
    """As in "while loading a train sample"."""
    is_whole_job = stage.name == "build" and stage.split is None
    words = "building the job" if is_whole_job else STAGES[stage.name].format(split=stage.split)
    words = words if words.startswith("in ") else f"while {words}"
    if stage.moment is None:
        return words
    return f"in {stage.moment.hook} {stage.moment.when}" if stage.moment.hook else f"{words} {stage.moment.when}"


def violation_summary(violation: BadIndex) -> str:
    """As in "label 19 reaches nll_loss, which has 19 classes (0 to 18)"."""
    operator = OPERATORS.get(violation.operator, violation.operator)
    noun, values, high = violation.noun, violation.values, violation.high
    plural = "indices" if noun == "index" else noun + "s"
    subject = f"{noun} {values[0]} reaches" if len(values) == 1 else f"{plural} {listing(values, limit=5)} reach"
    if noun == "label" and "focal" not in operator:
        return f"{subject} {operator}, which has {count(high + 1, 'class')} (0 to {high})"
    if noun == "index":
        return f"{subject} {operator} along a dimension of size {high + 1} (0 to {high})"
    return f"{subject} {operator}, which takes 0 to {high}"


def is_void(violation: BadIndex) -> bool:
    """Whether the value is a usual mark for what to ignore, so that the class count is unlikely to be at fault."""
    return list(violation.values) in (["255"], ["-1"]) and violation.high != 254


def violation_help(violation: BadIndex) -> str:
    if violation.noun == "input":
        return "give it probabilities, or use binary_cross_entropy_with_logits; nan means that the model has diverged"
    if violation.noun == "target":
        return "scale the targets to lie from 0 to 1, and leave ignored ones out"
    numbers = [int(value) for value in violation.values]
    if numbers == [violation.high + 1]:
        return f"if the labels start at 1, subtract 1; if they start at 0, the count must be {numbers[0] + 1} or more"
    if is_void(violation):
        return f"if {numbers[0]} marks what to ignore, this operation must skip it: see ignore_index; else relabel it"
    return "correct these labels, or raise the class count to cover them"


def exception_line(crash: Crash) -> str:
    """The type and the first line of the text, which may lead into the next."""
    lines = [line.strip() for line in crash.text.splitlines() if line.strip()]
    text = " ".join(lines[:2]) if lines and lines[0].endswith(":") else "".join(lines[:1])
    text = DUMPED_DICT.sub("", text)
    text = text if len(text) <= 400 else text[:400] + "..."
    return f"{crash.exception}: {text}" if text else crash.exception


def telling_frames(frames: Sequence[Frame]) -> list[Frame]:
    """The innermost few, without torch's and Python's own, and always with the project's last."""
    kept = [frame for frame in frames if frame.origin in ("project", "library")]
    kept = [frame for frame in kept if not any(part in frame.file for part in PLUMBING)] or list(frames)
    own = [frame for frame in kept[:-FRAMES_SHOWN] if frame.origin == "project"]
    return own[-1:] + kept[-FRAMES_SHOWN:]


def frame_place(frame: Frame) -> str:
    return f"{short_path(frame.file)}:{frame.line}"


def traceback_lines(frames: Sequence[Frame]) -> list[str]:
    return [f"{frame_place(frame)} in {frame.function}: {frame.source}" for frame in telling_frames(frames)]


def dumped_frames(output: str) -> list[str]:
    """The innermost frames of the last stack that `faulthandler` printed, outermost first."""
    _, heading, dump = output.rpartition("(most recent call first):")
    frames = re.findall(r'^  File "(.*)", line (\d+) in (.*)$', dump if heading else "", re.MULTILINE)
    kept = [frame for frame in frames if not frame[0].startswith(GUEST)][:FRAMES_SHOWN]
    return [f"{short_path(INSTALLED.sub('', file))}:{line} in {function}" for file, line, function in reversed(kept)]
