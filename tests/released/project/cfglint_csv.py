"""Teaches cfglint the `CsvDataset` of `project/csv_dataset.py`, whose rows are image,x1,y1,x2,y2,label."""

import csv
from typing import Iterator

from cfglint.plugin import Annotation, Job, Problem, Unreadable, count, listing, reader, rule


@reader("CsvDataset")
def read_rows(path: str) -> Iterator[Annotation]:
    with open(path, newline="", encoding="utf-8") as file:
        for line, row in enumerate(csv.reader(file), 1):
            try:
                image, x1, y1, x2, y2, label = row
                yield Annotation(image, int(label), line, box=(float(x1), float(y1), float(x2), float(y2)))
            except ValueError as error:
                raise Unreadable(f"this is not image,x1,y1,x2,y2,label: {error}", line) from None


@rule("csv-split-leak", needs_data=True)
def csv_split_leak(job: Job) -> Iterator[Problem]:
    """An image is in both the training and the validation file.

    ## Why it matters

    The model is scored on pictures that it has learned.

    ## Wrong

    ```csv val.csv
    001.jpg,2,4,18,20,0
    ```

    ## Right

    ```csv val.csv
    007.jpg,2,4,18,20,0
    ```
    """
    read = {data.split: (data, facts) for data, facts, _ in job.labelled() if data.node.is_a("CsvDataset")}
    if "train" in read and "val" in read:
        shared = sorted(set(read["train"][1].images) & set(read["val"][1].images))
        if shared:
            summary = f"validation shares {count(len(shared), 'image')} with training: {listing(shared)}"
            yield Problem("warning", summary, at=read["val"][0].node["ann_file"], help="take them out of one file")
