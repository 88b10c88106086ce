"""Narrows a crash down from the part at work to the key that is missing, misspelt or of the wrong size."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from typing import Sequence

from ..config.node import Node
from ..guest.protocol import Crash
from ..model.job import Job
from ..results import spell_key
from ..wording import count, listing, near_match
from . import places, sizes

NAME = r"""['"`](\w+)['"`]"""
NO_TYPE = re.compile(r"""must contain the key "type"|must (?:have|contain) .{0,12}\btype\b""")
MISSING_ARGUMENT = re.compile(r"missing \d+ required .*?: " + NAME)
UNEXPECTED_ARGUMENT = re.compile(r"unexpected keyword argument " + NAME)
NO_ATTRIBUTE = re.compile(r"(?:has no attribute|has no) " + NAME)
OF_NONE = re.compile(r"NoneType|(?:be|is|got) None|None is")
OF_A_SAMPLE = re.compile(r"(?:DataSample|InstanceData)' object has no|meta|data_?samples?\b|\bdata\[|forward_train\(")
REFUSALS = ("KeyError", "ValueError", "AssertionError", "NotImplementedError", "NameError")
MOST_SETTINGS_SHOWN = 6
LONGEST_VALUE = 40


@dataclass(frozen=True)
class Cause:
    """The parts of a `Problem` that say where a crash comes from."""

    at: Node | None
    details: Sequence[str] = ()
    help: str | None = None
    related: Sequence[tuple[str, Node]] = ()


def of_crash(job: Job, crash: Crash) -> Cause:
    at = places.of_fault(job, crash)
    settings = [places.node_at(job, key) for key in crash.settings]
    is_in_runner = not crash.stack.parts and crash.stage.name in ("script", "build")  # It builds some things itself.
    if settings and is_in_runner:
        at = next((node for node in places.enclosing(settings[0]) if node.written), at)
    return (
        _recomputed_under_ddp(job, crash)
        or _absent_key(crash, at, settings)
        or _absent_from_sample(job, crash, at)
        or _absent_file(job, crash, at)
        or _absent_package(crash, at)
        or _named_in_text(crash, at, settings)
        or _shape_error(job, crash, at)
        or _label_without_class(job, crash, at)
        or _read_by_call(crash, at, settings)
    )


def _recomputed_under_ddp(job: Job, crash: Crash) -> Cause | None:
    """DDP takes the parameters of a recomputed block for unused ones, or meets them twice if the block is reused."""
    if "mark a variable ready only once" not in crash.text:
        return None
    switches = [node["with_cp"] for node in job.config["model"].walk() if node["with_cp"].value is True]
    flags = [holder["find_unused_parameters"] for holder in (job.config["model_wrapper_cfg"], job.config)]
    flag = next(filter(None, flags), None)
    if not switches:
        return None
    keys = listing([switch.key for switch in switches])
    if flag is None:
        return Cause(switches[0], ["DDP can't recompute a block that runs twice in a step"], f"turn off {keys}")
    advice = f"set {flag.key}=False, and freeze or remove any unused parameters; or turn off {keys}"
    detail = "DDP can't look for unused parameters in a model that recomputes its activations"
    return Cause(flag, [detail], advice, related=[("it recomputes them here", switches[0])])


def _wanted_name(crash: Crash) -> str | None:
    """The key, attribute or argument that the error says isn't there."""
    if NO_TYPE.search(crash.text):
        return "type"
    if crash.exception == "KeyError" and (key := re.fullmatch(NAME, crash.text)):
        return key[1]
    found = MISSING_ARGUMENT.search(crash.text) or NO_ATTRIBUTE.search(crash.text)
    return found[1] if found else None


def _absent_key(crash: Crash, at: Node | None, settings: list[Node]) -> Cause | None:
    """For a key that the code looked for in a config dict, or an argument that the dict should have given."""
    name = _wanted_name(crash)
    absent = [node for node in settings if not node.written]
    if not OF_NONE.search(crash.text):
        absent = [node for node in absent if node.path[-1] == name or (name is None and _is_asserted(crash, node))]
    if name == "type" and at is not None:
        empty = [] if "got {'" in crash.text.replace("\\", "") else list(filter(_is_empty, at.walk()))
        absent += [node["type"] for node in [*empty, at] if not node["type"].written]
    elif name and at is not None and _is_called_with_settings(crash, at) and not at[name].written:
        absent.append(at[name])
    if not absent or absent[0].parent is None or not isinstance(absent[0].parent.value, dict):
        return None
    holder, name = absent[0].parent, str(absent[0].path[-1])
    lack = f"{holder.key or 'the config'} has no `{name}`"
    meant = near_match(name, [str(node.path[-1]) for node in holder if _may_be_misspelt(node, name)])
    if meant:
        return Cause(holder[meant], [f"{lack}, but has `{meant}`"], help=f"if `{meant}` is a slip, rename it `{name}`")
    return Cause(holder if holder.path else None, [lack], help=f"set `{absent[0].key}`")


def _is_empty(node: Node) -> bool:
    """A loop's settings are rightly empty."""
    return node.value == {} and not node.key.endswith(("val_cfg", "test_cfg", "train_cfg"))


def _is_asserted(crash: Crash, node: Node) -> bool:
    source = "".join(frame.source for frame in crash.stack.frames[-1:])
    return re.search(rf"""^assert ['"]{re.escape(str(node.path[-1]))}['"] in""", source) is not None


def _is_called_with_settings(crash: Crash, at: Node) -> bool:
    """Whether an argument is missing from the call that builds `at`, or that unpacks it."""
    is_built = any(part.kind and tuple(part.key) == at.path for part in crash.stack.parts[:1])
    return MISSING_ARGUMENT.search(crash.text) is not None and bool(crash.stack.parts) and not is_built


def _may_be_misspelt(node: Node, name: str) -> bool:
    """`rpn_proposal` is no slip for `rpn`, and `test_cfg` is none for `train_cfg`."""
    own = str(node.path[-1])
    return abs(len(own) - len(name)) <= 1 and len(set(own.casefold()) ^ set(name.casefold())) <= 2


def _absent_from_sample(job: Job, crash: Crash, at: Node | None) -> Cause | None:
    """For a key or field that the pipeline should have given, to a later step or to the model."""
    name, pipeline = _wanted_name(crash), places.pipeline(job, crash.stage)
    if name is None or at is None or pipeline is None or "'NoneType'" in crash.text:
        return None
    if crash.stage.name == "load":
        if crash.exception != "KeyError" or "pipeline" not in at.path:
            return None
        lack = f"{_named(at)} wants `{name}`, which the dataset and the steps before it don't give"
        return Cause(at, [lack], help=f"add the step that gives `{name}`, or move it ahead of `{at.type}`")
    source = "".join(frame.source for frame in crash.stack.frames[-1:])
    if crash.stage.name not in ("train", "validate") or not OF_A_SAMPLE.search(f"{crash.text} {source}"):
        return None
    wanter = _named(at) if crash.stack.parts else "the collate function"
    return Cause(
        pipeline,
        [f"{wanter} wants `{name}` of each sample, and {pipeline.key} doesn't give it"],
        help=f"add the step that gives `{name}`, and see that the last step keeps it",
        related=[(f"`{name}` is wanted here", at)] if crash.stack.parts else (),
    )


def _absent_file(job: Job, crash: Crash, at: Node | None) -> Cause | None:
    """For a path, the string of the config that gave its first component that doesn't exist."""
    found = re.search(r"No such file or directory: '(.+)'", crash.text)
    split = job.split(crash.stage.split or "")
    if not found or at is None:
        return None
    path = os.path.normpath(found[1])
    while os.path.dirname(path) not in ("", path) and not os.path.exists(os.path.dirname(path)):
        path = os.path.dirname(path)
    name = os.path.basename(path)
    holders = list(at.walk())
    if split:
        holders += split.node.walk()
    for node in (node for holder in holders for node in holder):
        text = node.get(str) or ""
        if name in text.split("/") or (node.key.endswith("suffix") and text and name.endswith(text)):
            return Cause(node, [f"{path} doesn't exist, and its name comes from {node.key}"])
    return None


def _absent_package(crash: Crash, at: Node | None) -> Cause | None:
    """For a package that a part of the config imports only when it is used, as a tracker does."""
    found = re.match(r"No module named '(\w+)'", crash.text)
    if not found or at is None or not at.type or not crash.stack.parts:
        return None
    return Cause(at, help=f"install `{found[1]}` in the training environment, or do without `{at.type}`")


def _named_in_text(crash: Crash, at: Node | None, settings: list[Node]) -> Cause | None:
    """For an argument that the error names, or a string of the config that it repeats."""
    nearby = [*settings, *(child for node in [*settings, at] if node is not None for child in node)]
    nearby = [node for node in dict.fromkeys(nearby) if node.written]
    refused = UNEXPECTED_ARGUMENT.search(crash.text)
    if refused:
        return next((Cause(node) for node in nearby if node.path[-1] == refused[1]), None)
    if crash.exception not in REFUSALS or "{'" in crash.text:  # A dict that is printed whole names everything.
        return None
    words = set(re.findall(r"[\w@-]+(?:\.[\w@-]+)*", crash.text))
    is_built = bool(crash.stack.parts and crash.stack.parts[0].kind)
    own_type = at["type"] if at is not None and is_built else None  # An object often names its class in an error.
    values = [node for node in nearby if node.get(str) in words and node != own_type]
    keys = [node for node in nearby if "_" in str(node.path[-1]) and node.path[-1] in words]
    named = values or keys
    return Cause(named[0]) if len(named) == 1 and not sizes.is_shape_error(crash) else None


def _shape_error(job: Job, crash: Crash, at: Node | None) -> Cause | None:
    if at is None or crash.stage.name not in ("train", "validate", "evaluate") or not sizes.is_shape_error(crash):
        return None
    pipeline = places.pipeline(job, crash.stage)
    if pipeline is not None and _is_of_batch(crash, at):
        refuser = _named(at) if crash.stack.parts else "the collate function"
        return Cause(pipeline, [f"{refuser} refused what {pipeline.key} gives"])
    giver = _giver(job, crash, at)
    counts = sizes.counts_matching(job, crash, at, giver)
    details = [f"{_named(at)} refused a tensor from {_named(giver)}" if giver else f"{_named(at)} refused a tensor"]
    details += [tie.words for tie in counts]
    for part in filter(None, (at, giver)):
        if not any(tie.node.is_within(part) and tie.node.get(int) for tie in counts):
            details += _shaped_by(part if part == at or sizes.shaping(part) else job.config.at("model.backbone"))
    related = [(tie.words, tie.node) for tie in counts[1:]]
    if giver and not related:
        related = [("the tensor comes from here", giver)]
    return Cause(counts[0].node if counts else at, details, related=related)


def _shaped_by(part: Node) -> list[str]:
    """A line with the settings that the part's shapes follow from, if it has any."""
    settings = [_with_value(node, part) for node in sizes.shaping(part)]
    return [f"the shapes in {part.key} follow from {listing(settings, limit=len(settings))}"] if settings else []


def _giver(job: Job, crash: Crash, at: Node) -> Node | None:
    """A loss gets its tensor from the head that holds it, whose own outputs needn't pass through a module's call."""
    holders = (places.node_at(job, part.key) for part in crash.stack.parts[1:])
    if "loss" in at.key:
        return next((holder for holder in holders if at.is_within(holder)), None)
    giver = places.node_at(job, crash.giver.key) if crash.giver else None
    is_far = giver is not None and giver.path[-1] == "data_preprocessor" and "head" in at.key
    return None if is_far else giver


def _is_of_batch(crash: Crash, at: Node) -> bool:
    """Whether it failed on the batch as the pipeline gave it: in stacking it, or in the model's first layer."""
    if crash.stage.name == "evaluate":
        return False
    if not crash.stack.parts:
        return any("collate" in frame.function for frame in crash.stack.frames)
    if at.path[-1] == "backbone":
        return not at["in_channels"].written and sizes.refuses_image(crash, at)
    return at.path[-1] == "data_preprocessor" and any("stack" in frame.source for frame in crash.stack.frames[-1:])


def _label_without_class(job: Job, crash: Crash, at: Node | None) -> Cause | None:
    """For an evaluator's IndexError, where a head has more classes than the dataset that it scores."""
    split = job.split(crash.stage.split or "")
    if crash.stage.name != "evaluate" or crash.exception != "IndexError" or not split or not split.datasets:
        return None
    classes = split.datasets[0].classes
    if classes.names is None:
        return None
    known = len(classes.names)
    larger = [head.count for head in job.heads if (head.count.get(int) or 0) - head.background > known]
    if not larger:
        return None
    return Cause(
        at,
        [f"{larger[-1].key} is {larger[-1].value}, and {classes.node.key} gives {count(known, 'class')}"],
        related=[("the head's count", larger[-1]), ("the dataset's classes", classes.node)],
    )


def _named(node: Node) -> str:
    return f"`{node.type}` ({node.key})" if node.type else node.key


def _read_by_call(crash: Crash, at: Node | None, settings: list[Node]) -> Cause:
    written = [node for node in settings if node.written and not (node == at and isinstance(node.value, dict))]
    if not written:
        return Cause(at)
    details = [f"the failing call reads {listing(list(map(_with_value, written)), limit=MOST_SETTINGS_SHOWN)}"]
    # A call in a step also takes tensors, so the one setting that it reads may be innocent.
    is_only_input = len(written) == 1 and crash.stage.name in ("script", "build")
    return Cause(written[0] if is_only_input and (at is None or written[0].is_within(at)) else at, details)


def _with_value(node: Node, within: Node | None = None) -> str:
    """As in "model.neck.num_outs = 5". The key starts below `within`, and a long value is left out."""
    key, value = spell_key(node.path[len(within.path) if within else 0 :]), repr(node.value)
    if isinstance(node.value, dict) or len(value) > LONGEST_VALUE:
        return key
    return f"{key} = {value}" if node.written else f"{key} = {value} (the default)"
