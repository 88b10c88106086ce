"""Reads the sizes that disagree in a shape error, and finds the counts in the config that equal them."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..config.node import Node
from ..guest.protocol import Crash
from ..model.job import Job
from . import places

SHAPE_WORDS = re.compile(
    r"(?i)\b(?:sizes?|shapes?|channels|dimensions?|dim|broadcast|elements|len|length)\b"
    r"|out of (?:range|bounds)|to unpack"
)
MEASURES = re.compile(r"^assert .*(?:\.shape|\.size\(|\.n?dim\b|\blen\()")
PAIRS = [
    re.compile(r"to have (?P<wanted>\d+) channels, but got (?P<given>\d+) channels"),
    re.compile(r"cannot be multiplied \(\d+x(?P<given>\d+) and (?P<wanted>\d+)x\d+\)"),
    re.compile(r"m1: \[\d+ x (?P<given>\d+)\], m2: \[(?P<wanted>\d+) x \d+\]"),
    re.compile(r"should contain (?P<given>\d+) elements not (?P<wanted>\d+)"),
]
SHAPE = re.compile(r"[(\[](\d+(?:, ?\d+)*),?[)\]]")
POSITION = re.compile(r"(?:dimension|dim|axis|tensor number|entry|groups=) ?-?\d+|\d+-?D\b|\d+-dimensional")
COUNT = re.compile(r"^num_|_num$|(?:channels?|dims?|classes|features)(?:_list)?$|^(?:topk|reg_max|\w*_size|clip_len)$")
SHAPES_OUTPUT = re.compile(
    r"channels|dims?$|(?:^|_)(?:depth|arch|outs|stages|level|indices|index|strides?|size|scales|ratios|grids|heads)$"
    r"|widen|^use_sigmoid|agnostic"
)
OF_TARGETS = re.compile(r"classes|keypoints|joints|mask_size")
OF_LISTS = re.compile(r"(?:list|tuple) index out of range|values to unpack")
MOST_COUNTS = 3  # For each side.
MOST_SETTINGS = 8


class Count(NamedTuple):
    """A key, and the words that tie it to a size in the error."""

    node: Node
    words: str


def is_shape_error(crash: Crash) -> bool:
    if crash.exception not in ("RuntimeError", "ValueError", "AssertionError", "IndexError"):
        return False
    if crash.stage.name == "evaluate" and OF_LISTS.search(crash.text):  # A label has no class.
        return False
    if re.search(r"\d|out of (?:range|bounds)|to unpack", crash.text):
        return SHAPE_WORDS.search(crash.text) is not None
    return any(MEASURES.search(frame.source) for frame in crash.stack.frames[-1:])


def _wanted_and_given(crash: Crash) -> tuple[int, int] | None:
    """None unless the error says which size is the layer's and which the tensor's."""
    pair = next(filter(None, (pattern.search(crash.text) for pattern in PAIRS)), None)
    return (int(pair["wanted"]), int(pair["given"])) if pair else None


def _disagreeing(crash: Crash) -> list[int]:
    """From the error's text, or where that has no number, from what the failing line reads."""
    shapes = [[int(side) for side in shape.split(",")] for shape in SHAPE.findall(crash.text)]
    if len(shapes) == 2 and len(shapes[0]) == len(shapes[1]):
        return [side for pair in zip(*shapes) if pair[0] != pair[1] for side in pair]
    numbers = [int(number) for number in re.findall(r"(?<![\w.-])\d+\b", POSITION.sub("", crash.text))]
    return [size for size in dict.fromkeys(numbers or crash.sizes) if size > 1]


def refuses_image(crash: Crash, backbone: Node) -> bool:
    """Whether the layer that failed is the one that takes the image's channels."""
    pair = _wanted_and_given(crash)
    return pair is not None and pair[0] == (backbone["in_channels"].get(int) or 3)


def counts_matching(job: Job, crash: Crash, refuser: Node, giver: Node | None) -> list[Count]:
    """The likeliest first: the refuser's own, those of what holds it, the giver's, and any count of labels."""
    pair, sizes = _wanted_and_given(crash), _disagreeing(crash)
    read = [places.node_at(job, key) for key in crash.settings]
    inside = [node for settings in refuser.walk() for node in settings]
    inside.sort(key=lambda node: (not any(map(node.is_within, read)), node.path[-1] != "in_channels"))
    own, lengths = list(filter(_is_count, inside)), _lengths(inside, sizes)
    holders = [node for settings in places.enclosing(refuser)[1:] for node in settings if _is_count(node)]
    everywhere = [node for settings in job.config["model"].walk() for node in settings if _is_count(node)]
    givers = [node for node in everywhere if giver is not None and node.is_within(giver)]
    if pair:  # The tensor may have come from an earlier layer of the refuser.
        groups = [_tied([*own, *holders], [pair[0]]), _tied(givers, [pair[1]]) or _tied(own, [pair[1]])]
    elif _is_about_lists(crash):
        groups = [lengths, _lengths(shaping(giver) if giver else [], sizes)]
    else:
        near = _tied(own, sizes) or lengths or _tied([*holders, *givers], sizes)
        groups = [near, _tied(list(filter(_sets_targets, everywhere)), sizes)]
    counts: dict[Node, Count] = {}
    for count in (count for group in groups for count in group[:MOST_COUNTS]):
        counts.setdefault(count.node, count)
    return list(counts.values())


def _is_about_lists(crash: Crash) -> bool:
    source = "".join(frame.source for frame in crash.stack.frames[-1:])
    return bool(OF_LISTS.search(crash.text)) or source.startswith("assert len(")


def _lengths(nodes: list[Node], sizes: list[int]) -> list[Count]:
    lists = [node for node in nodes if isinstance(node.value, (list, tuple)) and len(node.value) in sizes]
    return [Count(node, f"{len(node.value)} is the length of {node.key}") for node in lists]


def shaping(part: Node) -> list[Node]:
    """The part's settings that bear on the shapes that it makes, with the widths that it leaves at their default."""
    written = [node for settings in part.walk() for node in settings if not isinstance(node.value, dict)]
    defaults = part.definition.signature.defaults if part.definition and part.definition.signature else {}
    widths = [part[name] for name in defaults if re.search("(?<!in_)channels|dims|widen", name)]
    found = [*written, *(node for node in widths if node.get(int) or node.get(float))]
    return [node for node in dict.fromkeys(found) if SHAPES_OUTPUT.search(str(node.path[-1]))][:MOST_SETTINGS]


def _tied(nodes: list[Node], sizes: list[int]) -> list[Count]:
    return [Count(node, words) for node in nodes if (words := _tie(node, sizes))]


def _is_count(node: Node) -> bool:
    return COUNT.search(str(node.path[-1])) is not None


def _sets_targets(node: Node) -> bool:
    """Whether the count must agree with the labels. A pose head calls its keypoints `out_channels`."""
    return bool(OF_TARGETS.search(str(node.path[-1]))) or node.key.endswith("head.out_channels")


def _tie(node: Node, sizes: list[int]) -> str | None:
    """How the count gives one of the sizes; None if it doesn't."""
    count = node.get(int)
    if count in sizes:
        return f"{count} is {node.key}"
    if count is not None and count + 1 in sizes and node.path[-1] == "num_classes":
        return f"{count + 1} is {node.key} and a background"
    held = [item.value for item in node if item.get(int) in sizes]
    return f"{held[0]} is in {node.key}" if held else None
