from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Location, Problem, count, listing, rule

from ..common import grouped
from ..shared.classifiers import key_of

AT_START = "the dataset raises as it reads the list"
WRONG_NAME = "the loader takes it for a part of the file's name, and finds no such image"
# For each defect: what the lines have, what the job would do, and what to change.
FAULTS = {
    "list-blank-line": (
        "nothing on it",
        "the loader takes a blank line for a sample, and raises",
        "delete blank lines",
    ),
    "list-no-label": ("no label", AT_START, "end each line with a space and the label, or set with_label=False"),
    "list-separator": (
        "something other than one space between the name and the label",
        "the loader splits at the last space only, so it raises or finds no such image",
        "put exactly one space before the label: no tab, comma or quotes",
    ),
    "list-label-as-float": ("a label that is written as a float", AT_START, "write 1, not 1.0"),
    "list-label-not-integer": (
        "a label that is no integer",
        AT_START,
        "remove any header, and give each class as its number, counted from 0",
    ),
    "list-several-labels": (
        "more than one label",
        "the loader takes all but the last for a part of the file's name, and finds no such image",
        "give each image one label, or use MultiLabelDataset, which reads a JSON file",
    ),
    "list-box-count": (
        "a count that doesn't match its boxes",
        "the boxes and labels are misread",
        "write the name, the count, and then x, y, w, h and a whole-number label for each box",
    ),
}
FILE_FAULTS = {
    "list-byte-order-mark": ("starts with a byte-order mark", WRONG_NAME),
    "list-encoding": ("is not in UTF-8", AT_START),
}


@rule("list-malformed", explains=["image-missing", "split-empty"], needs_data=True)
def list_malformed(job: Job) -> Iterator[Problem]:
    """A list of images has a line that the loader can't read: a tab, a header, a blank line, a float.

    ## Why it matters

    The loader splits each line at its last space and calls `int` on the rest. Its error names neither the file nor
    the line. Spaces in names and Windows line ends are fine.

    ## Given

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    ```

    ## Wrong

    ```text sample_configs/data/lists/val.txt
    007.jpg,2
    008.jpg,2
    ```

    ## Right

    ```text sample_configs/data/lists/val.txt
    007.jpg 2
    008.jpg 2
    ```
    """
    data_list_datasets = job.framework.description.data.data_list_datasets
    found = [
        (dataset, defect)
        for dataset in job.datasets
        if dataset.facts
        for defect in dataset.facts.defects.values()
        if defect.kind in FAULTS or defect.kind in FILE_FAULTS
    ]
    for kind, group in grouped(found, lambda item: item[1].kind).items():
        (dataset, first), *others = {defect.file: (data, defect) for data, defect in group}.values()
        if kind in FILE_FAULTS:
            (what, otherwise), advice = FILE_FAULTS[kind], "save it as UTF-8 without a byte-order mark"
            summary = f"{first.file} {what}"
        else:
            what, otherwise, advice = FAULTS[kind]
            lines = f"{count(first.count, 'line')} of {first.file}"
            summary = f"{lines} has {what}" if first.count == 1 else f"{lines} each have {what}"
        if first.file.endswith((".json", ".yaml", ".yml")) and data_list_datasets:
            summary = f"{dataset.node.type} reads {first.file} as lines that each hold a name and a label"
            advice = f'a file with a "data_list" needs {data_list_datasets}'
        yield Problem(
            "error",
            summary,
            at=Location(first.file, first.line),
            details=[
                listing(first.examples, first.count),
                *(f"likewise {defect.file}: {listing(defect.examples, defect.count, 1)}" for _, defect in others),
            ],
            otherwise=otherwise,
            help=advice,
            about=[data.node for data, _ in group],
            related=[(key_of(dataset).key, key_of(dataset))],
        )
