"""Lays out the sheets of samples in the room that the rest of the page leaves, and says what each strip shows."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import partial
from typing import Callable, Mapping, Sequence

from markupsafe import Markup

from ...guest.shown import ShownSample
from ...results import Plan, Report
from ...sheets import ClassExamples, Sheet, Strip
from ...size_counts import ObjectSizes
from ...wording import short_path
from .. import plan_words
from .allowance import Allowance, Fitted, size_of
from .sizes import histogram
from .tiles import Naming, css_colour, example_of, tile_of

SHARE_OF_STRIPS = 0.5
ROOM_FOR_WORDS = 30_000  # Of each sheet.
LONGEST_NAME = 32
MOST_STRIPS = 12
MOST_HISTOGRAMS = 6
MANY_CLASSES = 200
EXAMPLE_SIDE, EXAMPLE_SIDE_OF_MANY = 112, 64
TITLES = {"train": "Training", "val": "Validation", "test": "Test"}


@dataclass(frozen=True)
class Row:
    """A strip's tiles, under its title and the lines that say what they are."""

    title: str
    is_of_model: bool
    lines: list[str]
    tiles: Fitted[ShownSample]


class SheetParts:
    def __init__(self, macros: Mapping[str, Callable[..., str]], report: Report) -> None:
        self._macros, self._report = macros, report

    def fit(self, room: int) -> Fitted[Sheet]:
        """`launch` may check a config twice, and the second sheet is then the dry run's."""
        sheets = list({sheet.config: sheet for sheet in self._report.sheets}.values())
        share = room // max(len(sheets), 1) - ROOM_FOR_WORDS
        return Allowance(room, may_overdraw=False).fit(sheets, partial(self._sheet, room=share))

    def _sheet(self, sheet: Sheet, room: int) -> Markup:
        plan = next((plan for plan in reversed(self._report.plans) if plan.config == sheet.config), None)
        strips = [strip for at, strip in enumerate(sheet.strips) if at < MOST_STRIPS or not strip.start]
        sizes = {(one.split, one.stage): one for one in self._report.object_sizes if one.config == sheet.config}
        histograms = list(map(self._histogram, list(sizes.values())[:MOST_HISTOGRAMS]))
        room -= sum(map(size_of, histograms))
        each = int(room * SHARE_OF_STRIPS) // max(sum(len(strip.samples) for strip in strips), 1)
        rows = [self._row(sheet, strip, plan, each * len(strip.samples)) for strip in strips]
        room -= sum(size_of(markup) for row in rows for _, markup in row.tiles.items)
        side = EXAMPLE_SIDE_OF_MANY if len(sheet.classes) > MANY_CLASSES else EXAMPLE_SIDE
        classes = Allowance(room, may_overdraw=False).fit(sheet.classes, partial(self._examples, side=side))
        classes.left_out += sheet.more_classes
        title = TITLES.get(sheet.class_split, sheet.class_split).lower()
        return Markup(self._macros["sheet"](sheet, rows, len(sheet.strips) - len(strips), classes, title, histograms))

    def _row(self, sheet: Sheet, strip: Strip, plan: Plan | None, room: int) -> Row:
        of_target = partial(_name, strip.names)
        naming = Naming(of_target, of_target if sheet.maps_have_classes else "semantic {}".format, strip.void)

        def markup(sample: ShownSample) -> Markup:
            tile = tile_of(sample, naming)
            return Markup(self._macros["tile"](tile, short_path(sample.file), os.path.basename(sample.file)))

        tiles = Allowance(room, may_overdraw=False).fit(strip.samples, markup)
        title, lines = TITLES.get(strip.split, strip.split), _lines(strip)
        starts = [0, *(other.start for other in sheet.strips if other.start)]
        if strip.split == "train" and len(starts) > 1:
            title += f", stage {starts.index(strip.start) + 1}"
        if strip.start:
            lines.insert(0, plan_words.stage_at(strip.start, plan))
        return Row(title, strip.why_files is None, lines, tiles)

    def _histogram(self, sizes: ObjectSizes) -> Markup:
        title = TITLES.get(sizes.split, sizes.split) + (f", after {_clipped(sizes.stage)}" if sizes.stage else "")
        return Markup(self._macros["histogram"](title, histogram(sizes), _clipped))

    def _examples(self, examples: ClassExamples, side: int) -> Markup:
        drawn = [(short_path(sample.file), example_of(sample, examples.label, side)) for sample in examples.samples]
        name = _clipped(examples.name or f"label {examples.label}")
        in_files = examples.name and examples.name_in_files and _clipped(examples.name_in_files)
        shown = [(os.path.basename(file)[-LONGEST_NAME:], jpeg) for file, jpeg in drawn if jpeg]
        return Markup(self._macros["examples"](examples, name, in_files, css_colour(examples.label), shown))


def _lines(strip: Strip) -> list[str]:
    if strip.why_files:
        has_boxes = any(target.outline for sample in strip.samples for target in sample.targets)
        return [f"no transform is applied{' and no instance mask is drawn' * has_boxes}, since {strip.why_files}"]
    if strip.shortfall:
        return [f"the dry run could collect no {'more' if strip.samples else 'samples'} ({strip.shortfall})"]
    if strip.split != "train":
        return ["with their true labels, placed on the resized image"]
    return []


def _name(names: Sequence[str], label: int) -> str:
    return _clipped(names[label]) if 0 <= label < len(names) else f"label {label}"


def _clipped(name: object) -> str:
    text = str(name)
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"
