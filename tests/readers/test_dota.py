import pytest

from cfglint.model.sources import DotaSource
from cfglint.scan.scanner import Scanner
from cfglint.system.store import Store

SQUARE = "1 2 9 2 9 8 1 8"


def read(folder, files, **settings):
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Scanner(Store(False), 1).facts(DotaSource(str(folder), **settings))


def test_each_line_is_a_row(tmp_path):
    files = {"a.b.txt": f"{SQUARE} ship 0\r\n 5 0 9.5 4\t5 8 1e0 4  plane 2 extra", "c.txt": "", "d.png": ""}
    facts = read(tmp_path, files, image_suffix=".jpg")
    assert list(facts.images) == ["a.b.jpg", "c.jpg"]
    assert [facts.values[value] for value in facts.value] == ["ship", "plane"]
    assert facts.boxes.tolist() == [[1, 2, 9, 8], [1, 0, 9.5, 8]]
    assert (facts.difficulty.tolist(), facts.ids.tolist()) == ([0, 2], [1, 2])
    assert {kind: defect.samples for kind, defect in facts.defects.items()} == {"dota-empty": [1]}


@pytest.mark.parametrize(
    "line, kind, rows",
    [
        ("imagesource:GoogleEarth", "dota-header", []),
        ("  ", "dota-blank-line", []),
        ("0 0.5 0.5 0.2 0.2", "dota-short-line", []),
        ("1,2,9,2,9,8,1,8,ship,0", "dota-coordinates", []),
        ("nan 2 9 2 9 8 1 8 ship 0", "dota-coordinates", []),
        (SQUARE, "dota-class", [1]),
        (f"{SQUARE} ship", "dota-difficulty", [1]),
        (f"{SQUARE} storage tank 0", "dota-difficulty", [1]),
    ],
)
def test_a_faulty_line_is_named(line, kind, rows, tmp_path):
    [defect] = read(tmp_path, {"a.txt": f"{SQUARE} ship 0\n{line}\n"}).defects.values()
    assert (defect.kind, defect.line, defect.rows) == (kind, 2, rows)


def test_a_file_in_another_encoding_is_left_out(tmp_path):
    facts = read(tmp_path, {"a.txt": f"{SQUARE} ship 0".encode("utf-16"), "b.txt": f"{SQUARE} ship 0"})
    assert (list(facts.images), facts.complete) == (["b.png"], False)
    assert facts.defects["unreadable"].examples == [f"{tmp_path}/a.txt: it is not saved as UTF-8"]


@pytest.mark.parametrize("samples, images", [("labels", []), ("labels, else images", ["a.png"]), ("images", ["a.png"])])
def test_a_folder_without_labels(samples, images, tmp_path):
    assert list(read(tmp_path, {"a.png": "", "b.jpg": ""}, samples=samples).images) == images
