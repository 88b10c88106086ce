from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Job, Location, Problem, count, listing, rule

from .detection_files import DetectionFile, Found, detection_files, merged


@rule("split-line-malformed", explains=["split-empty", "class-empty"], needs_data=True)
def split_line_malformed(job: Job) -> Iterator[Problem]:
    """A line of a VOC split file holds more or less than an image's id.

    ## Why it matters

    The loader adds `.xml` to each line as it stands. A blank line, a stray space, an extension or the second column of
    a per-class list makes it open a file that doesn't exist.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```

    ## Wrong

    ```text sample_configs/data/voc/VOC2007/ImageSets/Main/val.txt
    007.jpg
    008.jpg
    ```

    ## Right

    ```text sample_configs/data/voc/VOC2007/ImageSets/Main/val.txt
    007
    008
    ```
    """
    return merged(found for file in detection_files(job, "voc") for found in _malformed(file))


def _malformed(file: DetectionFile) -> Iterator[Found]:
    defect = file.facts.defects.get("split-line")
    if defect:
        problem = file.problem(
            "error",
            f"the split file {file.path} has {count(defect.count, 'line')} with more or less than an id",
            details=[listing(defect.examples, defect.count)],
            otherwise=f"{file.stops()}: FileNotFoundError",
            help="write one bare id on each line: the name of its XML file, without .xml",
        )
        yield file, "line", replace(problem, at=Location(file.path, defect.line))
