"""Teaches cfglint the `CsvDataset` of `project/csv_dataset.py`, whose rows are image,x1,y1,x2,y2,label."""

import csv
from typing import Iterable, Iterator, Set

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


@rule("csv-clip-leak", follows=["split-leak"], needs_data=True)
def csv_clip_leak(job: Job) -> Iterator[Problem]:
    """Frames of one video clip are in both the training and the validation file.

    ## Why it matters

    Frames of a clip look alike, so the model is scored on scenes that it has learned. Their bytes differ, and only the
    lab's way of naming them shows it: `CLIP_FRAME.jpg`.

    ## Given

    ```csv train.csv
    pier_1.jpg,2,5,19,22,0
    pier_1.jpg,22,26,39,43,1
    pier_1.jpg,42,17,59,34,2
    ```

    ```image sample_configs/data/coco/images/pier_1.jpg
    64 x 48
    ```

    ## Wrong

    ```csv val.csv
    pier_2.jpg,2,4,18,20,0
    ```

    ```image sample_configs/data/coco/images/pier_2.jpg
    64 x 48
    ```

    ## Right

    ```csv val.csv
    yard_1.jpg,2,4,18,20,0
    ```

    ```image sample_configs/data/coco/images/yard_1.jpg
    64 x 48
    ```
    """
    read = {data.split: (data, facts) for data, facts, _ in job.labelled() if data.node.is_a("CsvDataset")}
    if "train" in read and "val" in read:
        (_, trained), (val, scored) = read["train"], read["val"]
        shared = sorted(_clips(trained.images) & _clips(scored.images))
        if shared:
            summary = f"validation shares {count(len(shared), 'clip')} with training: {listing(shared)}"
            yield Problem("warning", summary, at=val.node["ann_file"], help="keep all of a clip's frames in one file")


def _clips(images: Iterable[str]) -> Set[str]:
    return {image.rpartition("_")[0] for image in images if "_" in image}
