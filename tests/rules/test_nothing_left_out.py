"""What a framework passes over without a word, or waits on for ever, cfglint reports."""

import json
import os
import re

import pytest
from support import only, rules_of

from cfglint.report import render

SEGMENTER = "_base_ = 'sample_configs/segmenter.py'\n"
CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
VOC = "_base_ = 'sample_configs/voc_retinanet.py'\n"
DATA = "sample_configs/data"


def replace_with_link(path, target="/gone/file"):
    path.unlink(missing_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize("scope", ["mmsegmentation", "MMSeg", "mmseg "])
def test_another_name_for_the_scope_is_an_error(check, scope):
    finding = only(check(SEGMENTER + f"default_scope = {scope!r}\n"))
    assert (finding.severity, finding.key) == ("error", "default_scope")
    assert finding.help == "set default_scope = 'mmseg'"


def test_a_checkpoint_with_no_test_split_names_that_split(check):
    report = check(SEGMENTER, {"last.pth": ""}, checkpoint="last.pth", data=False)
    assert "the config has no test dataset" in [gap.why for gap in report.skipped]


def test_a_second_slip_does_not_hide_the_scope(check):
    config = SEGMENTER + "default_scope = 'mmsegmentation'\nmodel = dict(backbone=dict(type='RezNet'))\n"
    assert only(check(config)).key == "default_scope"


@pytest.mark.parametrize(("base", "severity"), [(VOC, "error"), (CASCADE, "warning")])
def test_an_empty_names_file(check, base, severity):
    config = base + "train_dataloader = dict(dataset=dict(metainfo=dict(classes='names.txt')))\n"
    assert rules_of(check(config, {"names.txt": ""})) == [f"{severity} classes-string"]


def test_a_misspelt_scope_is_certain_where_the_framework_is_installed(check, mm3):
    assert rules_of(check(SEGMENTER + "default_scope = 'mmsge'\n", python=mm3)) == ["error type-unknown"]


@pytest.mark.parametrize("scope", ["mmsge", "our_lab"])
def test_a_scope_that_may_be_installed_elsewhere_leaves_the_check_incomplete(check, scope):
    report = check(SEGMENTER + f"default_scope = {scope!r}\n")
    assert (rules_of(report), report.verdict) == (["warning type-unknown"], "incomplete")


@pytest.mark.parametrize("dead", [2, 6])
def test_images_that_are_dead_links(check, project, dead):
    for number in range(1, dead + 1):
        replace_with_link(project / f"{DATA}/masks/images/train/00{number}.jpg")
    (finding,) = [finding for finding in check(SEGMENTER).findings if finding.severity == "error"]
    assert finding.rule == "image-missing"
    assert f"{dead} of 6 training images are links to nothing: {DATA}/masks/images/train/001.jpg ->" in finding.summary


def test_a_dead_link_counts_only_if_it_may_have_led_to_images(check, project):
    for name in ("notes.txt", ".hidden.jpg"):
        replace_with_link(project / f"{DATA}/masks/images/train/{name}")
    assert rules_of(check(SEGMENTER)) == []
    replace_with_link(project / f"{DATA}/masks/images/train/second_city")
    assert rules_of(check(SEGMENTER)) == ["warning image-missing"]


def test_dead_links_in_class_folders(cli, project):
    for number, name in enumerate(("cat", "dog"), 1):
        (project / "pets" / name).mkdir(parents=True)
        (project / "pets" / name / "1.jpg").symlink_to(project / f"{DATA}/coco/images/00{number}.jpg")
    replace_with_link(project / "pets/dog/2.JPG")
    replace_with_link(project / "pets/fox")
    findings = cli("data", "pets", "--num-classes", 2, "--format", "json").json["findings"]
    assert [(found["severity"], re.findall(r"pets/\S+", found["message"])) for found in findings] == [
        ("error", ["pets/dog/2.JPG"]),
        ("warning", ["pets/fox"]),
    ]


@pytest.mark.parametrize(
    ("pattern", "replacement", "words"),
    [
        ("<annotation>", '<annotation xmlns="urn:voc">', 'in the namespace xmlns="urn:voc"'),
        ("object>", "Object>", "<Object> for <object>"),
        ("(?s)<object>.*</object>", r"<objects>\g<0></objects>", "inside <objects>"),
    ],
)
def test_objects_that_the_xml_loader_does_not_find(check, project, pattern, replacement, words):
    file = project / f"{DATA}/voc/VOC2007/Annotations/002.xml"
    objects = file.read_text().count("<object>")
    file.write_text(re.sub(pattern, replacement, file.read_text()))
    finding = only(check(VOC))
    assert (finding.severity, finding.rule) == ("error", "annotation-field-invalid")
    assert f"doesn't find {objects} of " in finding.summary
    assert words in finding.message


def test_a_prefixed_namespace_hides_nothing(check, project):
    file = project / f"{DATA}/voc/VOC2007/Annotations/002.xml"
    file.write_text(file.read_text().replace("<annotation>", '<annotation xmlns:xsi="urn:x"><note>object</note>'))
    assert rules_of(check(VOC)) == []


@pytest.mark.parametrize(
    ("setting", "images", "left_out"),
    [
        ("filter_cfg=dict(filter_empty_gt=False)", 6, 0),
        ("filter_cfg=dict(filter_empty_gt=True)", 4, 2),
        ("filter_cfg=dict(filter_empty_gt=True), indices=3", 3, 3),
        ("filter_cfg=dict(filter_empty_gt=True), indices=-1", 1, 5),
        ("filter_cfg=dict(filter_empty_gt=False), indices=[2, 5]", 2, 4),
    ],
)
def test_the_summary_counts_what_training_gets(check, project, setting, images, left_out):
    file = project / f"{DATA}/coco/train.json"
    document = json.loads(file.read_text())
    with_objects = [image["id"] for image in document["images"][2:]]
    document["annotations"] = [entry for entry in document["annotations"] if entry["image_id"] in with_objects]
    file.write_text(json.dumps(document))
    report = check(CASCADE + f"train_dataloader = dict(dataset=dict({setting}))\n")
    split = report.checked[0].splits[0]
    assert (rules_of(report), split.images, split.left_out) == ([], images, left_out)
    assert (split.annotations == len(document["annotations"])) == ("indices" not in setting)
    assert ("filtered out)" in render(report, "text")) == bool(left_out)


def test_an_image_that_indices_leaves_out_need_not_exist(check, project):
    (project / f"{DATA}/coco/images/006.jpg").unlink()
    assert rules_of(check(CASCADE + "train_dataloader = dict(dataset=dict(indices=5))\n")) == []
    assert rules_of(check(CASCADE + "train_dataloader = dict(dataset=dict(indices=-5))\n")) == ["error image-missing"]


@pytest.mark.parametrize(
    ("config", "pipe", "rule"),
    [
        (
            SEGMENTER + "train_dataloader = dict(dataset=dict(metainfo=dict(classes='names')))",
            "names",
            "classes-string",
        ),
        ("_base_ = 'sample_configs/classifier.py'\nload_from = 'last.pth'", "last.pth", "checkpoint-missing"),
        ("_base_ = 'base.py'", "base.py", "config-unloadable"),
        (CASCADE, f"{DATA}/coco/val.json", "file-unreadable"),
        (VOC, f"{DATA}/voc/VOC2007/ImageSets/Main/val.txt", "file-unreadable"),
        (VOC, f"{DATA}/voc/VOC2007/Annotations/001.xml", "file-unreadable"),
        (SEGMENTER, f"{DATA}/masks/labels/train/001.png", "file-unreadable"),
    ],
    ids=lambda value: os.path.basename(value)[-20:],
)
def test_a_pipe_is_refused_at_once(cli, project, time_limit, config, pipe, rule):
    (project / "config.py").write_text(config)
    (project / pipe).unlink(missing_ok=True)
    os.mkfifo(project / pipe)
    (finding,) = cli("config.py", "--no-dry-run", "--format", "json").json["findings"]
    assert finding["rule"] == rule
    assert "no ordinary file" in finding["message"]
