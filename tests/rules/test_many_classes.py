"""The work on class names grows as their number does, whatever is wrong with them."""

import difflib
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
from cfglint_rules.labels import near_names

from cfglint.scan.scanner import Scanner
from cfglint.wording import near_match

NAMES = [f"kind_{number:03d}" for number in range(400)]
DETECTOR = """_base_ = 'sample_configs/cascade_rcnn.py'
train_dataloader = val_dataloader = dict(dataset=dict(metainfo=dict(classes={})))
"""


class Counted(str):
    """A name that counts the comparisons with it, those of a search in a list included."""

    comparisons = 0
    __hash__ = str.__hash__

    def __eq__(self, other):
        Counted.comparisons += 1
        return str.__eq__(self, other)


@pytest.fixture
def counted_names(monkeypatch):
    read = Scanner.facts

    def facts(scanner, source):
        found = read(scanner, source)
        return replace(found, categories=[(value, Counted(name)) for value, name in found.categories])

    monkeypatch.setattr(Scanner, "facts", facts)
    monkeypatch.setattr(Counted, "comparisons", 0)


def declare(split, names):
    file = Path(f"sample_configs/data/coco/{split}.json")
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    file.write_text(json.dumps({**json.loads(file.read_text()), "categories": categories}))


@pytest.mark.parametrize(
    ("rule", "listed", "train", "val"),
    [
        ("class-order", NAMES[::-1], NAMES, NAMES),
        ("splits-disagree", NAMES, NAMES, NAMES[::-1]),
        ("class-not-in-annotations", [name.upper() for name in NAMES], NAMES, NAMES),
        ("category-repeated", NAMES, NAMES * 2, NAMES),
    ],
)
def test_no_name_is_searched_for_among_the_others(check, counted_names, rule, listed, train, val):
    declare("train", train)
    declare("val", val)
    report = check(DETECTOR.format(listed), select=[rule], label_tables=True)
    assert {finding.rule for finding in report.findings} == {rule}
    assert 0 < Counted.comparisons < len(NAMES) ** 2 / 4


def test_no_folder_is_searched_for_among_the_names(check, counted_names):
    for name in NAMES:
        Path("folders", name).mkdir(parents=True)
    dataset = f"dict(data_root='folders', ann_file='', data_prefix='', metainfo=dict(classes={NAMES[1:]}))"
    report = check(f"_base_ = 'sample_configs/classifier.py'\ntrain_dataloader = dict(dataset={dataset})")
    (finding,) = [finding for finding in report.findings if finding.rule == "class-folders-mismatch"]
    assert "there is no name for 'kind_000'" in finding.details
    assert 0 < Counted.comparisons < len(NAMES) ** 2 / 4


def test_the_short_cuts_find_what_difflib_finds():
    draw = random.Random(0)
    words = ["".join(draw.choices("abcd", k=draw.randint(0, 8))) for _ in range(120)]
    known, names = words[:40], sorted(set(words[40:]) - set(words[:40]))
    known += ["x" * 70 + "y" * 70, *("w" + end for end in "12"), *(end + "z" for end in "12"), "1y", "2y"]
    names.append("w" + "x" * 70 + "y" * 70 + "z")
    expected = [next(iter(difflib.get_close_matches(name, known, 1, 0.75)), None) for name in names]
    assert 10 < expected.count(None) < len(names) - 10
    assert [near_match(name, known) for name in names] == expected
    assert list(map(near_names.NearNames(known).__contains__, names)) == [match is not None for match in expected]


def test_a_slip_in_every_name_takes_a_few_comparisons_each(monkeypatch):
    draw, compared = random.Random(0), []
    names = ["".join(draw.choices("abcdefgh", k=12)) for _ in range(120)]
    slips = [f"{name[: at % 12]}x{name[at % 12 + 1 :]}" for at, name in enumerate(names)]
    monkeypatch.setattr(near_names, "near_match", lambda name, known: compared.extend(known) or near_match(name, known))
    assert all(map(near_names.NearNames(names).__contains__, slips))
    assert len(compared) < 8 * len(names)


def test_unrelated_names_of_the_same_letters_are_seldom_compared(monkeypatch):
    draw, compared = random.Random(0), []
    names = ["".join(draw.sample("abcdefghijkl", 12)) for _ in range(200)]
    monkeypatch.setattr(near_names, "near_match", lambda name, known: compared.extend(known))
    assert not any(map(near_names.NearNames(names[:100]).__contains__, names[100:]))
    assert len(compared) < 10 * 100


def test_numbered_names_are_not_all_measured(monkeypatch):
    ratio, measured = difflib.SequenceMatcher.ratio, []
    monkeypatch.setattr(difflib.SequenceMatcher, "ratio", lambda matcher: measured.append(matcher.a) or ratio(matcher))
    assert near_match("kin_123", NAMES) == "kind_123"
    assert len(measured) <= 6


def test_a_key_after_names_in_another_script_has_its_column(check):
    line = f"names = {['é猫'] * 50}; model = dict(bbox_head=dict(num_classes=7))"
    (finding,) = check(f"_base_ = 'sample_configs/voc_retinanet.py'\n{line}\n").findings
    assert line[finding.location.column - 1 : finding.location.end_column - 1] == "num_classes=7"
