"""Doing what the help says makes the finding go away."""

import json
import re

import numpy as np
import pytest
from PIL import Image
from support import only, rules_of

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\nval_dataloader = val_cfg = val_evaluator = None\n"


def rename(file, change):
    document = json.loads(file.read_text())
    for image in document["images"]:
        image["file_name"] = change(image["file_name"])
    file.write_text(json.dumps(document))


@pytest.mark.sweep
@pytest.mark.parametrize("head", ["", "/home/ana/shots/", "C:\\Users\\ana\\", "images/"])
@pytest.mark.parametrize("folder", ["images", "images/train", "export/2024/pictures"])
def test_images_that_are_elsewhere(check, project, head, folder):
    data = project / "sample_configs/data/coco"
    (data / folder).mkdir(parents=True, exist_ok=True)
    for image in data.glob("images/*.jpg"):
        image.rename(data / folder / image.name)
    rename(data / "train.json", lambda name: head + name)
    if (head, folder) == ("", "images"):
        assert rules_of(check(CASCADE)) == []
        return
    advice = only(check(CASCADE)).help
    if taken := re.search(r"take ('.*') off", advice):
        assert taken[1] == repr(head)
        rename(data / "train.json", lambda name: name[len(head) :])
    settings = [f"{key}={value}" for key, value in re.findall(r"set ([\w.]+)='(.*?)'", advice)]
    assert rules_of(check(CASCADE, cfg_options=settings)) == [], advice


def test_a_few_lost_images_are_not_blamed_on_the_folder(check, project):
    images = project / "sample_configs/data/coco/images"
    (images / "removed").mkdir()
    (images / "003.jpg").rename(images / "removed/003.jpg")
    assert only(check(CASCADE)).help == "correct the path, or restore the file"


@pytest.mark.parametrize("void", [3, 250])
def test_a_void_label_in_bare_masks(cli, project, void):
    (project / "masks").mkdir()
    for number in range(4):
        Image.fromarray(np.array([[0, 1], [2, void]], np.uint8)).save(project / f"masks/{number}.png")
    (finding,) = cli("data", "masks", "--num-classes", 3, "--format", "json").json["findings"]
    assert f"--ignore-index {void}" in finding["help"]
    assert cli("data", "masks", "--num-classes", 3, "--ignore-index", void).returncode == 0
