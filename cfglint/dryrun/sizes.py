"""Reads the sizes that disagree in a shape error, and finds the counts in the config that equal them."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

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
    r"channels?|dims?$|(?:^|_)(?:depth|arch|outs|stages|level|indices|index|strides?|size|scales|ratios|grids)$|widen|^use_sigmoid|agnostic"
)
OF_LABELS = re.compile(r"classes|keypoints|joints")
MOST_COUNTS = 3  # For each side.
MOST_SETTINGS = 8


class Count(NamedTuple):
    """A key, and the words that tie it to a size in the error."""

    node: Node
    words: str


def is_shape_error(crash: Crash) -> bool:
    if crash.exception not in ("RuntimeError", "ValueError", "AssertionError", "IndexError"):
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
    wanted, given = ([pair[0]], [pair[1]]) if pair else (sizes, sizes)
    read = [places.node_at(job, key) for key in crash.settings]
    everywhere = [node for settings in job.config["model"].walk() for node in _counts_in(settings)]
    own = [node for settings in [*refuser.walk(), *places.enclosing(refuser)[1:]] for node in _counts_in(settings)]
    givers = [node for node in everywhere if giver is not None and node.is_within(giver)]
    groups = [
        _tied([node for node in read if node in own], sizes),
        _tied(own, wanted),
        _tied(givers, given) or _tied(own, given),  # It may have come from an earlier layer of the refuser.
        [] if pair else _tied([node for node in everywhere if _counts_labels(node)], sizes),
    ]
    return list({count.node: count for group in groups for count in group[:MOST_COUNTS]}.values())


def shaping(part: Node) -> list[Node]:
    """The part's settings that bear on the shapes that it makes, with the widths that it leaves at their default."""
    written = [node for settings in part.walk() for node in settings if not isinstance(node.value, dict)]
    defaults = part.definition.signature.defaults if part.definition and part.definition.signature else {}
    widths = [part[name] for name in defaults if re.search("(?<!in_)channels|dims|widen", name)]
    found = [*written, *(node for node in widths if node.get(int) or node.get(float))]
    return [node for node in dict.fromkeys(found) if SHAPES_OUTPUT.search(str(node.path[-1]))][:MOST_SETTINGS]


def _tied(nodes: list[Node], sizes: list[int]) -> list[Count]:
    return [Count(node, words) for node in nodes if (words := _tie(node, sizes))]


def _counts_in(settings: Node) -> Iterator[Node]:
    return (node for node in settings if COUNT.search(str(node.path[-1])))


def _counts_labels(node: Node) -> bool:
    """A pose head calls its keypoints `out_channels`."""
    return bool(OF_LABELS.search(str(node.path[-1]))) or node.key.endswith("head.out_channels")


def _tie(node: Node, sizes: list[int]) -> str | None:
    """How the count gives one of the sizes; None if it doesn't."""
    count = node.get(int)
    if count in sizes:
        return f"{count} is {node.key}"
    if count is not None and count + 1 in sizes and node.path[-1] == "num_classes":
        return f"{count + 1} is {node.key} and a background"
    held = [item.value for item in node if item.get(int) in sizes]
    return f"{held[0]} is in {node.key}" if held else None
