"""What a log tells of the job that wrote it, and what that makes likely."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass

from ..frameworks.package import Package
from ..frameworks.recognition import known_packages
from .log import Log

_CASCADE_MARKS = ("cascade_rcnn", "cascade-rcnn", "cascade r-cnn", "cascade_mask", "cascade-mask", "cascade_roi_head")
_TRAIN_COMMAND = re.compile(r"(?:train\.py|dist_train\.sh)[ \t]+([^\s'\"]{1,300}\.py)\b")


@dataclass(frozen=True)
class Setting:
    """`counts` are the distinct values of `num_classes` in a config that the log prints."""

    framework: Package | None
    config: str | None
    is_cascade: bool
    has_class_weight: bool
    counts: list[int]

    @classmethod
    def of(cls, log: Log) -> Setting:
        packages = known_packages()
        marks = {name: log.count(*package.log_marks) for name, package in packages.items()}
        command = _TRAIN_COMMAND.search(log.text)
        return cls(
            framework=packages[max(marks, key=marks.__getitem__)] if any(marks.values()) else None,
            config=command[1] if command else None,
            is_cascade=log.first(*_CASCADE_MARKS) is not None,
            has_class_weight=log.first("class_weight=[") is not None,
            counts=sorted({match.numbers["count"] for match in log.find("num_classes={count}")}),
        )

    def causes_of_wrong_label(self, in_mask: bool, value: int | None) -> list[str]:
        if value is not None and (value == 255 or value < 0):
            return [f"{value} marks something to ignore, or a binary mask's foreground, and is not the ignore_index"]
        task = self.framework.task if self.framework else None
        if in_mask or task == "segmentation":
            return [
                "a mask holds a value that is no class: raw ids, 255 without ignore_index, or a blurred or JPEG edge",
                "num_classes is too small: it must count the background too",
            ]
        if self.is_cascade:
            return [
                "num_classes is too small in a stage of the cascade: set it in every stage of bbox_head, and in any "
                "mask_head; before mmdet 2.0 it counts the background too, so it is the number of categories + 1",
                "the annotations have more categories than num_classes allows for",
            ]
        where = "the head" if task == "classification" else "every head and every stage of a cascade"
        return [
            f"num_classes, the size of the last layer, is too small: it must be the highest label + 1, in {where}",
            "the labels start at 1 and not at 0",
            "one sample has a stray label",
        ]

    def commands(self, data_can_tell: bool, in_mask: bool) -> str:
        """How to find the sample or the setting at fault."""
        with_config = f"`cfglint {shlex.quote(self.config or 'CONFIG')}`"
        arguments = "MASKS --num-classes N --ignore-index I" if in_mask else "ANNOTATIONS --num-classes N"
        on_data = [f"`cfglint data {arguments}` to find the sample"] if data_can_tell else []
        if self.framework:
            return "run " + ", or ".join([f"{with_config} to find the setting or the file at fault", *on_data])
        on_script = "`cfglint run -- python SCRIPT ...` for the value and the line"
        return f"run {', or '.join([*on_data, on_script])}; for an OpenMMLab job, run {with_config}"
