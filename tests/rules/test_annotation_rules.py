"""What the rules say, and how they rate faults that raise nothing."""

import pytest
from annotation_faults import (
    CAT,
    COCO_FAULTS,
    FIRST_XML,
    INCOMPLETE,
    VOC_FAULTS,
    bndbox,
    coco,
    coco_files,
    config,
    edited,
    every,
    one,
    picture,
    voc_files,
    write,
    xml,
)
from support import only, rules_of


@pytest.fixture
def check_coco(check):
    def run(document, use="boxes", era=3, files=None, more="", **settings):
        files = {**coco_files(document), **(files or {})}
        return check(config(use, era, **settings) + more, files, ignore=INCOMPLETE)

    return run


@pytest.fixture
def check_voc(check):
    return lambda changes, **settings: check(
        config("boxes", 3, "voc", **settings), voc_files(changes), ignore=INCOMPLETE
    )


def says(report, severity, rule, *phrases):
    finding = only(report)
    assert (finding.severity, finding.rule) == (severity, rule), finding.message
    for phrase in phrases:
        assert phrase in f"{finding.message}; {finding.otherwise}; {finding.help}"
    return finding


@pytest.mark.parametrize(
    ("fault", "use", "severity", "rule", "phrase"),
    [
        ("text-area", "boxes", "error", "annotation-field-invalid", 'id 100 (1.jpg) has "area": "224"'),
        ("no-iscrowd", "bbox", "error", "annotation-field-invalid", "until the first validation"),
        ("text-iscrowd", "boxes", "warning", "annotation-field-invalid", '"iscrowd": "0"'),
        ("no-category-name", "boxes", "error", "annotation-field-invalid", 'entry 1 of "categories" has no "name"'),
        ("repeated-id", "bbox", "error", "id-repeated", "id 101 (1.jpg)"),
        ("text-category_id", "bbox", "warning", "id-undeclared", "one side writes the ids as strings"),
        ("unknown-image_id", "boxes", "warning", "id-undeclared", 'id 100 has "image_id": 9'),
        ("zero-id", "bbox", "warning", "annotation-id-zero", "id 0 (1.jpg)"),
        ("two-points", "segm", "error", "segmentation-malformed", "[4, 4, 18, 20], which has under three points"),
        ("rle-size-swapped", "segm", "warning", "segmentation-malformed", "[160, 120]"),
        ("normalised-polygon", "bitmaps", "warning", "segmentation-malformed", "their masks are empty"),
        ("no-segmentation", "bitmaps", "error", "segmentation-missing", "has with_mask=True"),
        ("negative-bbox", "boxes", "warning", "box-degenerate", "[18, 4, -14, 16]"),
        ("no-categories", "bbox", "error", "file-unreadable", 'it has no "categories"'),
    ],
)
def test_one_fault_is_one_finding_that_names_it(check_coco, fault, use, severity, rule, phrase):
    says(check_coco(COCO_FAULTS[fault], use), severity, rule, phrase)


@pytest.mark.parametrize("fault", ["zero-id", "no-iscrowd", "words-as-ids", "no-segmentation", "flat-polygon"])
def test_what_training_on_boxes_never_reads_is_no_fault(check_coco, fault):
    assert rules_of(check_coco(COCO_FAULTS[fault])) == []


@pytest.mark.parametrize("counts", [[484, 16], [484, 19200], [-5, 19205], "b'Q15'", "T?`0", "T?Phb0", "T"])
def test_rle_that_would_hang_the_evaluator(check_coco, counts):
    report = check_coco(one(segmentation={"size": [120, 160], "counts": counts}), "segm")
    says(report, "error", "segmentation-malformed", 'RLE whose "counts"')


def test_category_ids_that_count_from_zero(check_coco):
    report = check_coco(every(category_id=lambda entry: entry["category_id"] - 1))
    says(report, "error", "id-undeclared", "80 of 160", "one too low")


@pytest.mark.parametrize(("place", "severity"), [(0, "error"), (2, "warning")])
def test_a_repeated_name_is_an_error_where_it_moves_labels(check_coco, place, severity):
    document = coco()
    document["categories"].insert(place, {"id": 0, "name": "cat"})
    says(check_coco(document), severity, "category-repeated", "'cat' has the ids")


def test_categories_that_share_an_id(check_coco):
    document = every(category_id=1)
    document["categories"][1]["id"] = 1
    says(check_coco(document), "error", "category-repeated", "1 is 'cat' and 'dog'")


@pytest.mark.parametrize(
    ("convert", "phrase"),
    [
        (lambda x, y, w, h: [x / 160, y / 120, w / 160, h / 120], "fractions of the image"),
        (lambda x, y, w, h: [x, y, x + w, y + h], "are [x1, y1, x2, y2]"),
        (lambda x, y, w, h: [x + 6 + w / 2, y + h / 2, w, h], "are [centre x, centre y, width, height]"),
        (lambda x, y, w, h: [y, x, h, w], "are [y, x, height, width]"),
    ],
)
def test_other_box_conventions_are_named(check_coco, convert, phrase):
    report = check_coco(every(bbox=lambda entry: convert(*entry["bbox"])))
    assert len(says(report, "error", "box-convention", phrase).evidence) == 3


def test_boxes_that_cross_the_border_on_every_side_are_no_other_convention(check_coco):
    spread = every(bbox=lambda entry: [entry["bbox"][0] * 1.2 - 12, entry["bbox"][1] * 1.25 - 12, 14, 16])
    assert rules_of(check_coco(spread)) == []


@pytest.mark.parametrize(
    ("use", "era", "severity"),
    [("boxes", 3, "warning"), ("bitmaps", 3, "warning"), ("bitmaps", 2, "error"), ("segm", 3, "error")],
)
def test_swapped_width_and_height_matter_where_polygons_are_drawn_at_them(check_coco, use, era, severity):
    document = edited("images", width=120, height=160)
    document["annotations"] = [entry for entry in document["annotations"] if entry["bbox"][0] < 100]
    phrase = "1.jpg is loaded as 160 x 120, and stated as 120 x 160"
    says(check_coco(document, use, era), severity, "image-size-mismatch", phrase, "swapped")


@pytest.mark.parametrize(("size", "severity"), [((80, 60), "error"), ((320, 240), "error"), ((161, 120), "warning")])
def test_images_resized_after_labelling(check_coco, size, severity):
    says(check_coco(coco(), files={"images/2.jpg": picture(size)}), severity, "image-size-mismatch", "2.jpg")


def test_a_stated_size_that_is_too_large_harms_no_box_that_fits_the_image(check_coco):
    says(check_coco(edited("images", width=640, height=480)), "warning", "image-size-mismatch", "stated as 640 x 480")


@pytest.mark.parametrize(
    ("counts", "severity", "words", "harm"),
    [("T?`0", "warning", "add up to 500 pixels", "in memory"), ("T?Phb0", "error", "add up to 19,684", "raises")],
)
def test_miscounted_rle_in_training(check_coco, counts, severity, words, harm):
    report = check_coco(one(segmentation={"size": [120, 160], "counts": counts}), "bitmaps")
    assert harm in says(report, severity, "segmentation-malformed", words).otherwise


def test_polygons_at_another_scale_than_their_boxes(check_coco):
    document = coco()
    for entry in document["annotations"]:
        entry["segmentation"] = [[number / 2 for number in entry["segmentation"][0]]]
    says(check_coco(document, "bitmaps"), "error", "segmentation-malformed", "away from its box in ")
    assert rules_of(check_coco(document, "boxes")) == []


def test_the_last_polygon_alone_is_away_from_its_box(check_coco):
    document = coco()
    last = document["annotations"][-1]
    last["segmentation"] = [[number + 200 for number in last["segmentation"][0]]]
    says(check_coco(document, "bitmaps"), "warning", "segmentation-malformed", "away from its box in 1 of")


def test_a_wrong_stated_size_that_drops_boxes_is_the_one_cause(check_coco):
    says(check_coco(edited("images", width=64, height=48)), "error", "image-size-mismatch", "beyond the stated size")


def test_exif_orientation_counts_as_the_loader_applies_it(check_coco):
    labelled_raw, labelled_upright = picture(orientation=6), picture((120, 160), orientation=6)
    finding = says(check_coco(coco(), files={"images/2.jpg": labelled_raw}), "error", "image-size-mismatch", "EXIF")
    ignoring = {"color_type": next(iter(finding.fix.assign.values()))}
    assert rules_of(check_coco(coco(), files={"images/2.jpg": labelled_raw}, loader=ignoring)) == []
    assert rules_of(check_coco(coco(), files={"images/2.jpg": labelled_upright})) == []


def test_a_half_turn_counts_only_where_quarter_turns_show_how_it_was_labelled(check_coco):
    half_turned = {"images/1.jpg": picture(orientation=3)}
    assert rules_of(check_coco(coco(), files=half_turned)) == []
    assert rules_of(check_coco(coco(), files={**half_turned, "images/2.jpg": picture((120, 160), orientation=6)})) == []
    report = check_coco(coco(), files={**half_turned, "images/2.jpg": picture(orientation=6)})
    says(report, "error", "image-size-mismatch", "1 more, turned or mirrored to the same size, miss too: 1.jpg")


def test_a_file_with_other_channels_matters_only_when_loaded_unchanged(check_coco):
    settings = {
        "files": {"images/2.jpg": picture(mode="L")},
        "more": "model = dict(backbone=dict(type='ResNet', depth=18))",
    }
    assert rules_of(check_coco(coco(), **settings)) == []
    report = check_coco(coco(), loader={"color_type": "unchanged"}, **settings)
    says(report, "error", "image-channels-mismatch", "images/2.jpg has 1")


@pytest.mark.parametrize(("version", "expected"), [("2.0.10", ["error annotation-field-invalid"]), ("2.0.11", [])])
def test_info_is_needed_by_two_versions_of_pycocotools(check_coco, project, monkeypatch, version, expected):
    write(project / "site", {"pycocotools/__init__.py": "", f"pycocotools-{version}.dist-info/METADATA": ""})
    monkeypatch.setenv("PYTHONPATH", str(project / "site"))
    assert rules_of(check_coco(COCO_FAULTS["no-info"], "bbox")) == expected


@pytest.mark.parametrize(
    ("fault", "rule", "phrase"),
    [
        ("decimal-comma", "annotation-field-invalid", f"object 1 of {FIRST_XML} has <xmin>4,5</xmin>"),
        ("float-size", "annotation-field-invalid", "<width>160.0</width>, which is no whole number"),
        ("latin-1", "file-unreadable", "not saved as UTF-8"),
        ("split-blank-line", "split-line-malformed", "line 5 is blank"),
        ("split-byte-order-mark", "list-malformed", "a byte-order mark"),
        ("split-of-one-class", "split-line-malformed", "line 1 is '1 -1', with a second column"),
    ],
)
def test_voc_faults(check_voc, fault, rule, phrase):
    says(check_voc(VOC_FAULTS[fault]), "error", rule, phrase)


def test_a_reversed_xml_box_is_an_error_unless_a_filter_takes_it_out(check_voc):
    changes = {FIRST_XML: xml(first=CAT + bndbox(xmin=18, xmax=4))}
    says(check_voc(changes), "error", "box-degenerate", "xmin, ymin, xmax, ymax = 18, 4, 4, 20")
    steps = [{"type": name} for name in ("LoadImageFromFile", "LoadAnnotations", "FilterAnnotations")]
    says(check_voc(changes, pipeline=steps), "warning", "box-degenerate", "they are never learned")


@pytest.mark.parametrize(("filter_cfg", "fate"), [(None, "infinite"), ({"bbox_min_size": 2}, "never learned")])
def test_an_xml_box_of_zero_size_is_named_even_where_it_is_ignored(check_voc, filter_cfg, fate):
    report = check_voc({FIRST_XML: xml(first=CAT + bndbox(9, 9, 9, 9))}, filter_cfg=filter_cfg)
    says(report, "warning", "box-degenerate", "zero size", FIRST_XML, fate)


def test_an_xml_size_of_zero_that_gets_the_image_filtered_out(check_voc):
    changes = {FIRST_XML: xml(size="<size><width>0</width><height>0</height></size>")}
    says(check_voc(changes), "warning", "image-size-mismatch", "stated as 0 x 0")
    says(check_voc(changes, filter_cfg={"min_size": 32}), "error", "image-size-mismatch", "too small")


def test_the_same_fault_in_two_splits_is_one_finding(check, project):
    files = {}
    for name in ("sample_configs/data/coco/train.json", "sample_configs/data/coco/val.json"):
        files[name] = (
            (project / name).read_text().replace('"categories": [', '"categories": [{"id": 0, "name": "disc"},')
        )
    report = check("_base_ = 'sample_configs/cascade_rcnn.py'", files)
    says(report, "error", "category-repeated", "train.json lists", "likewise, sample_configs/data/coco/val.json")
