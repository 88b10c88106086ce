"""cfglint's labels equal those of the real dataset classes, on generated files and settings."""

import json
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cfglint.linter import Linter
from cfglint.options import Options
from cfglint.plugin import Flag

EXAMPLES = 10
NAMES = ["cat", "Cat", "bobcat", "dog", "fox", "hen"]
SIDES = st.sampled_from([0, 20, 32, 48, 64, 64])
RARELY = st.sampled_from([0, 0, 0, 0, 1])
BOXES = st.sampled_from(
    [[2, 3, 12, 9]] * 5 + [[1, 1, 3, 15], [2, 2, 0.5, 9], [40, 40, 9, 9], [-9, 2, 9, 9], [-2, 2, 9, 9]]
)
POLYGON = [2, 3, 14, 3, 8, 12]
MASKS = st.sampled_from([[POLYGON], [POLYGON], [POLYGON[:4]], [POLYGON[:5], POLYGON], "rle"])
COCO_TYPES = ["CocoDataset", "CityscapesDataset", "Objects365V1Dataset", "Objects365V2Dataset"]
LVIS_TYPES = ["LVISV05Dataset", "LVISV1Dataset"]


def name_lists(least=1):
    return st.lists(st.sampled_from(NAMES), min_size=least, max_size=5, unique=True)


@st.composite
def coco_files(draw):
    """The first image always holds a sound object of the first category, since mmengine rejects an empty dataset."""
    names = draw(name_lists())
    ids = draw(st.lists(st.integers(0, 90), min_size=len(names), max_size=len(names), unique=True))
    sizes = [(64, 48), *draw(st.lists(st.tuples(SIDES, SIDES), max_size=4))]
    images = [
        {
            "id": at,
            "file_name": f"a/{at}.jpg",
            "coco_url": f"a/{at}.jpg",
            "segm_file": "",
            "width": width,
            "height": height,
        }
        for at, (width, height) in enumerate(sizes)
    ]
    entry = {
        "image_id": st.integers(0, len(images)),
        "category_id": st.sampled_from(ids),
        "bbox": BOXES,
        "area": st.sampled_from([50, 50, 50, 0]),
        "iscrowd": RARELY,
        "ignore": RARELY,
        "segmentation": MASKS,
    }
    sound = {"image_id": 0, "category_id": ids[0], "bbox": [2, 3, 12, 9], "area": 50, "iscrowd": 0}
    annotations = [
        {**sound, "segmentation": [POLYGON]},
        *draw(st.lists(st.fixed_dictionaries(entry), min_size=3, max_size=14)),
    ]
    for number, annotation in enumerate(annotations, 1):
        width, height = sizes[annotation["image_id"] % len(sizes)]
        if annotation["segmentation"] == "rle":
            annotation["segmentation"] = {"size": [height, width], "counts": [0, width * height]}
        annotation["id"] = number
    categories = [{"id": value, "name": name} for value, name in zip(ids, names)]
    return {"images": images, "annotations": annotations, "categories": categories}


@st.composite
def coco_jobs(draw):
    document = draw(coco_files())
    first = document["categories"][0]["name"]
    classes = draw(st.permutations(list({first: 0, **dict.fromkeys(draw(name_lists(0)))})))
    return {"data.json": json.dumps(document)}, tuple(classes)


@st.composite
def panoptic_jobs(draw):
    document = draw(coco_files())
    for position, category in enumerate(document["categories"]):
        category["isthing"] = int(position == 0 or draw(st.booleans()))
    segments = document["annotations"]
    document["annotations"] = [
        {
            "image_id": image["id"],
            "file_name": "",
            "segments_info": [s for s in segments if s["image_id"] == image["id"]],
        }
        for image in document["images"]
    ]
    classes = draw(st.permutations([category["name"] for category in document["categories"]]))
    return {"data.json": json.dumps(document)}, tuple(classes)


def xml_of(width, height, objects):
    entries = [
        f"<object><name>{name}</name><difficult>{difficult}</difficult><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + box_width}</xmax><ymax>{y + box_height}</ymax></bndbox></object>"
        for name, difficult, (x, y, box_width, box_height) in objects
    ]
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    return f"<annotation><folder>a</folder>{size}{''.join(entries)}</annotation>"


@st.composite
def xml_jobs(draw):
    classes = draw(name_lists())
    objects = st.lists(st.tuples(st.sampled_from(NAMES), RARELY, BOXES), max_size=5)
    images = [
        (64, 48, [(classes[0], 0, [2, 3, 12, 12])]),
        *draw(st.lists(st.tuples(SIDES, SIDES, objects), min_size=1, max_size=4)),
    ]
    files = {f"VOC2007/Annotations/{at}.xml": xml_of(*image) for at, image in enumerate(images)}
    return {**files, "data.txt": "".join(f"{at}\n" for at in range(len(images)))}, tuple(classes)


@st.composite
def data_list_jobs(draw):
    instance = st.fixed_dictionaries({"bbox": BOXES, "bbox_label": st.integers(0, 6), "ignore_flag": RARELY})
    lists = draw(st.lists(st.lists(instance, max_size=5), min_size=1, max_size=4))
    entries = [{"img_path": f"{at}.jpg", "width": 64, "height": 48, "instances": own} for at, own in enumerate(lists)]
    return {"data.json": json.dumps({"metainfo": {"classes": NAMES}, "data_list": entries})}, tuple(NAMES)


@st.composite
def mmengine_configs(draw, common, classes):
    kind = common["type"]
    is_xml, is_yolo = kind in ("VOCDataset", "WIDERFaceDataset", "YOLOv5VOCDataset"), kind.startswith("YOLO")
    has_masks = kind in ("CocoDataset", "CityscapesDataset")
    loader = {"with_mask": draw(st.booleans()), "poly2mask": draw(st.booleans())} if has_masks else {}
    prefixes = {"img_path": ""} if kind == "BaseDetDataset" else {"img": "VOC2007", "sub_data_root": "VOC2007"}
    is_string = kind == "CocoDataset" and draw(RARELY)
    dataset = {
        **common,
        "ann_file": "data.txt" if is_xml else "data.json",
        "data_prefix": prefixes,
        "metainfo": {"classes": ",".join(classes) if is_string else classes},
        "pipeline": [{"type": "LoadAnnotations", **loader}],
    }
    options = {"filter_empty_gt": st.booleans(), "min_size": st.sampled_from([0, 32, 40])}
    filters = draw(st.none() | st.fixed_dictionaries(options))
    box_filter = {"bbox_min_size": draw(st.sampled_from([None, 4, 10]))} if is_xml and filters else {}
    return {
        "default_scope": "mmyolo" if is_yolo else "mmdet",
        "train_dataloader": {"dataset": {**dataset, "filter_cfg": filters and {**filters, **box_filter}}},
        "val_dataloader": {"dataset": {**dataset, "filter_cfg": filters, "test_mode": draw(st.booleans())}},
    }


@st.composite
def mmcv_configs(draw, common, classes):
    kind = common["type"]
    is_xml = kind in ("VOCDataset", "WIDERFaceDataset")
    dataset = {**common, "ann_file": "data.txt" if is_xml else "data.json", "img_prefix": "VOC2007"}
    dataset.update(classes=classes, pipeline=[], **draw(st.sampled_from([{}, {"filter_empty_gt": False}])))
    box_filter = {"min_size": draw(st.sampled_from([None, 4, 10]))} if is_xml else {}
    lists = {"ann_file": [dataset["ann_file"]] * 2} if draw(RARELY) else {}
    return {"data": {"train": {**dataset, **box_filter, **lists}, "val": dataset}}


def jobs_of(kind):
    if "VOC" in kind or "WIDER" in kind:
        return xml_jobs()
    return {"CocoPanopticDataset": panoptic_jobs(), "BaseDetDataset": data_list_jobs()}.get(kind, coco_jobs())


def summary(split):
    totals = {"images": 0, "objects": {}, "segments": {}}
    for dataset in split.datasets:
        labels = dataset.labels
        is_panoptic = dataset.node.is_a("CocoPanopticDataset")
        totals["images"] += int(labels.kept_samples.sum())
        things = labels.targets & ~labels.facts.flagged(Flag.STUFF)
        for key, rows in ("objects", things), ("segments", labels.loaded & is_panoptic):
            for label, total in labels.counts(rows).items():
                totals[key][label] = totals[key].get(label, 0) + total
    return {**totals, **{key: sorted(map(list, totals[key].items())) for key in ("objects", "segments")}}


@pytest.fixture
def compare(tmp_path, monkeypatch, warm_loader):
    """One linter reads every example, so each has a `data_root` of its own."""
    monkeypatch.chdir(tmp_path)

    def run(real, kind, configs):
        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(st.data())
        def holds(data):
            files, classes = data.draw(jobs_of(kind))
            folder = Path(tempfile.mkdtemp(dir=tmp_path))
            config = data.draw(configs({"type": kind, "data_root": str(folder)}, classes))
            for name, text in {**files, "config.json": json.dumps(config)}.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text)
            job = linter.job_of(next(iter(linter.loader.load_all([str(folder / "config.json")], []))))
            assert list(map(summary, job.splits)) == real.ask("read", config=job.file)

        with Linter(Options(python=sys.executable)) as linter:
            holds()

    return run


SHARED_TYPES = [*COCO_TYPES, *LVIS_TYPES, "CocoPanopticDataset", "VOCDataset", "WIDERFaceDataset"]


@pytest.mark.parametrize("kind", [*SHARED_TYPES, "BaseDetDataset", "YOLOv5CocoDataset", "YOLOv5VOCDataset"])
def test_labels_equal_those_of_mmdet_3_and_mmyolo(kind, real3, compare):
    compare(real3, kind, mmengine_configs)


@pytest.mark.parametrize("kind", SHARED_TYPES)
def test_labels_equal_those_of_mmdet_2(kind, real2, compare):
    compare(real2, kind, mmcv_configs)
