import json
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from annotation_faults import COCO_FAULTS, FIRST_XML, SPLIT, bndbox, coco, edited, one, voc_files, write, xml
from PIL import Image

from cfglint.model.facts import Flag
from cfglint.model.sources import CocoSource, PanopticSource, VocSource
from cfglint.readers import limits
from cfglint.readers.coco import reader as coco_reader
from cfglint.readers.coco.annotations import Annotations, Part
from cfglint.readers.coco.tables import Annotation
from cfglint.readers.large_json import chunks as json_chunks
from cfglint.scan.packing import pack, unpack
from cfglint.scan.scanner import Scanner
from cfglint.system.store import Store


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(kind, path, jobs=1, **options):
    return Scanner(Store(False), jobs).facts(kind(path, **options))


def read_coco(document, jobs=1, **options):
    write(".", {"data.json": json.dumps(document)})
    return scan(CocoSource, "data.json", jobs, **options)


def read_voc(changes, **options):
    write(".", voc_files(changes))
    return scan(VocSource, SPLIT, xml_folder="VOC2007/Annotations", **options)


def as_text(facts):
    fields = {**vars(facts), "defects": sorted(facts.defects.items())}
    return repr({name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in fields.items()})


def test_coco_rows_are_those_of_the_file():
    document = coco()
    document["images"].reverse()
    facts = read_coco({key: document[key] for key in ("annotations", "categories", "images")})
    assert facts.images == ["4.jpg", "3.jpg", "2.jpg", "1.jpg"]
    assert facts.sizes.tolist() == [[160, 120]] * 4
    assert facts.categories == [(1, "cat"), (2, "dog")]
    assert facts.sample.tolist() == [3] * 40 + [2] * 40 + [1] * 40 + [0] * 40
    assert [facts.values[value] for value in facts.value[:3]] == [1, 2, 1]
    assert facts.boxes[1].tolist() == [23, 4, 37, 20]
    assert facts.ids[-1] == 439
    assert not facts.flags.any() and not facts.defects


JOINED_FROM_PARTS = ["words-as-ids", "mixed-image-ids", "no-image_id", "no-area", "nan-bbox", "rle-of-other-size"]


@pytest.mark.parametrize(("jobs", "faults"), [(1, COCO_FAULTS), (2, JOINED_FROM_PARTS)])
def test_chunks_and_processes_change_nothing(jobs, faults, monkeypatch):
    """A short file is read by Python's json alone. With two processes, the fault falls to the second."""
    monkeypatch.setattr(json_chunks, "CHUNKS_IN_A_PART", 2)
    for name in faults:
        annotations = COCO_FAULTS[name]["annotations"]
        document = {**COCO_FAULTS[name], "annotations": annotations[20::-1] + annotations[40:50]}
        whole = as_text(read_coco(document))
        with monkeypatch.context() as patch:
            patch.setattr(coco_reader, "members", partial(json_chunks.members, chunk_bytes=1000))
            assert as_text(read_coco(document, jobs)) == whole, name


@pytest.mark.parametrize(
    ("fields", "flags"),
    [
        ({"iscrowd": 1}, Flag.CROWD),
        ({"iscrowd": None}, Flag.CROWD_UNSAID),
        ({"ignore": True}, Flag.IGNORE),
        ({"area": 0}, Flag.NO_AREA),
        ({"bbox": [4, 4, 0.99, 9]}, Flag.TINY),
        ({"bbox": [160, 4, 9, 9]}, Flag.OUTSIDE),
        ({"bbox": [159.5, -8.5, 9, 9]}, 0),
        ({"bbox": [float("nan"), 4, 9, 9]}, Flag.OUTSIDE),
        ({"segmentation": []}, Flag.NO_SEGMENTATION),
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, Flag.BAD_SEGMENTATION),
        ({"segmentation": [[1, 2] * 129]}, 0),
        ({"segmentation": {"size": [120, 160], "counts": [19200]}}, Flag.RLE),
    ],
)
def test_coco_flags(fields, flags, monkeypatch):
    monkeypatch.setattr(coco_reader, "members", partial(json_chunks.members, chunk_bytes=4000))
    facts = read_coco(one(**fields))
    assert facts.flags.tolist() == [flags] + [0] * 159
    assert set(facts.defects) <= {"polygon-off-box"}  # A box that was moved leaves its polygon behind.


def test_ids_that_are_far_apart_or_huge_are_followed():
    document = coco()
    for place, image_id in enumerate([-5 * 10**18, 10**19]):
        document["images"][place]["id"] = document["annotations"][1 - place]["image_id"] = image_id
    assert read_coco(document).sample[[0, 1, 2, 159]].tolist() == [1, 0, -1, 3]


def test_the_later_of_two_images_with_one_id_stands():
    facts = read_coco(edited("images", 3, id=1, width=99))
    assert (facts.images, facts.sizes[0].tolist()) == (["4.jpg", "2.jpg", "3.jpg"], [99, 120])
    assert facts.defects["repeated-image-id"].examples == ["1 (1.jpg and 4.jpg)"]


@pytest.mark.parametrize(
    ("names", "fields", "name"),
    [
        ("lvis1", {"coco_url": "http://images.cocodataset.org/val2017/1.jpg"}, "val2017/1.jpg"),
        ("lvis0.5", {"file_name": "COCO_val2014_000000000139.jpg"}, "000000000139.jpg"),
        ("objects365v2", {"file_name": "images/v2/patch6/a.jpg"}, "patch6/a.jpg"),
    ],
)
def test_dialects_name_their_images(names, fields, name):
    assert read_coco(edited("images", 0, 1, 2, 3, **fields), naming=names).images == [name] * 4


def test_panoptic_segments_are_compared_with_the_pixels():
    def segment(number, category):
        return {"id": number, "category_id": category, "bbox": [0, 0, 2, 1], "area": 2, "iscrowd": 0}

    document = coco()
    document["categories"] = [{"id": 1, "name": "cat", "isthing": 1}, {"id": 2, "name": "sky", "isthing": 0}]
    document["annotations"] = [
        {"image_id": 2, "segments_info": [segment(0x030201, 1), segment(9, 2)]},
        {"image_id": 1, "segments_info": [segment(0x030201, 2)]},
    ]
    write(".", {"data.json": json.dumps(document), "ids/3.png": b"no picture"})
    Image.fromarray(np.uint8([[[1, 2, 3], [0, 0, 0]]])).save("ids/1.png")
    Image.fromarray(np.uint8([[[1, 2, 3], [8, 0, 0]]])).save("ids/2.png")
    facts = scan(PanopticSource, "data.json", masks="ids")
    assert (facts.sample.tolist(), facts.flagged(Flag.STUFF).tolist()) == ([1, 1, 0], [False, True, True])
    assert facts.id_mask_sizes.tolist() == [[2, 1], [2, 1], [0, 0], [0, 0]]
    assert {kind: defect.file for kind, defect in facts.defects.items()} == {
        "segment-unpainted": "ids/2.png",
        "segment-unlisted": "ids/2.png",
        "unreadable": "ids/3.png",
        "missing": "ids/4.png",
    }
    assert facts.defects["segment-unpainted"].rows == [1]
    assert facts.defects["segment-unlisted"].examples == ["ids/2.png (id 8)"]


def test_voc_rows_are_the_objects_and_not_their_parts():
    first = f"<name> cat</name><part><name>paw</name>{bndbox()}</part><difficult>1</difficult>{bndbox(xmin=5.9)}"
    facts = read_voc({FIRST_XML: xml(size="", first=first)})
    assert facts.images == ["1.jpg", "2.jpg", "3.jpg", "4.jpg"]
    assert (facts.values, len(facts.value)) == ([" cat", "dog", "cat"], 160)
    assert (facts.boxes[0].tolist(), facts.flags[:2].tolist()) == ([5, 4, 18, 20], [Flag.DIFFICULT, 0])
    assert (facts.sizes[:2].tolist(), facts.defects["no-size"].samples) == ([[0, 0], [160, 120]], [0])


def test_one_bad_xml_file_hides_no_other():
    facts = read_voc({FIRST_XML: "<annotation>\n<object>\n</annotation>", SPLIT: "1\n2\n5\n3\n"})
    assert (facts.images, len(facts.value), facts.complete) == (["2.jpg", "3.jpg"], 80, False)
    assert (facts.defects["unreadable"].file, facts.defects["unreadable"].line) == (FIRST_XML, 3)
    assert facts.defects["missing"].file == "VOC2007/Annotations/5.xml"


def test_wider_face_images_are_in_the_folder_that_the_xml_names():
    facts = read_voc({FIRST_XML: xml(size="<folder>0--Parade</folder>"), SPLIT: "1"}, images_by_folder=True)
    assert facts.images == ["0--Parade/1.jpg"]


READ_UNDER_CAPS = """
import resource, sys
from cfglint.model.sources import CocoSource, VocSource
from cfglint.scan.scanner import Scanner
from cfglint.system.store import Store
resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    facts = Scanner(Store(False), 1).facts(CocoSource(path) if path.endswith("json") else VocSource(path))
    print(facts.defects["unreadable"].examples[0])
"""


def test_files_past_a_limit_are_refused_under_caps_on_memory_and_time():
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    files = {
        "huge.json": ("{", "over the limit of 32,768 MB"),
        "deep.json": ('{"images": ' + "[" * 10**6, "nested deeper than the limit of 500 levels"),
        "deep-record.json": ('{"images": [{"a":' + "[" * 10**5 + "]" * 10**5 + "}, {}" * 10**5, "limit of 500 levels"),
        "long-record.json": ('{"images": [{"a": "', "one record is over the limit of 64 MB"),
        "pipe.json": ("", "no ordinary file"),
        "huge/a.xml": ("<a>", "over the limit of 16 MB"),
        "deep/a.xml": ("<a>" * 10**6, "nested deeper than the limit of 10,000 levels"),
        "laughs/a.xml": (f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><a>&e12;</a>', "entity 'e1' refers to another"),
        "wide/a.xml": (f'<!DOCTYPE a [<!ENTITY e "{"a" * 10**5}">]><a>{"&e;" * 10**5}</a>', "expand past 16 MB"),
        "outside/a.xml": ('<!DOCTYPE a [<!ENTITY e SYSTEM "huge.json">]><a>&e;</a>', "undefined entity"),
    }
    write(".", {name: content for name, (content, _) in files.items() if content})
    os.mkfifo("pipe.json")
    os.truncate("huge.json", limits.JSON_BYTES + 1)
    os.truncate("long-record.json", 4 * limits.JSON_RECORD_BYTES)
    os.truncate("huge/a.xml", limits.XML_BYTES + 1)
    command = [sys.executable, "-c", READ_UNDER_CAPS, *(name.partition("/")[0] for name in files)]
    reasons = subprocess.check_output(command, text=True, timeout=300).splitlines()
    assert len(reasons) == len(files)
    for (_, expected), reason in zip(files.values(), reasons):
        assert expected in reason


def test_an_id_of_over_64_bits_comes_back_from_a_worker():
    gathered = Annotations.gather([[Annotation(id=2**70)]])
    whole = Annotations("data.json")
    whole.add_part(unpack(pack(gathered), Part))
    assert whole.codes.decode(whole.column("id")) == [2**70]
