import base64
import io
import re
import resource
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cfglint.guest.shown import ShownSample
from cfglint.report import render
from cfglint.report.html.pictures import draw
from cfglint.report.html.plot import LEFT, RIGHT
from cfglint.results import (
    DryRun,
    Evidence,
    Finding,
    LabelRow,
    LabelTable,
    Plan,
    PlannedPart,
    PlannedStage,
    Report,
    Skipped,
)

MARKUP = "</title></style><img src='http://localhost:9/x'><script>document.title = 'owned'</script>\"'"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, pixels, **options):
    Image.fromarray(pixels).save(name, **options)
    return name


def grey(width, height):
    return saved("image.jpg", np.full((height, width, 3), 128, np.uint8))


def views(evidence):
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(view))), int) for view in draw(evidence).views]


def marked(view):
    return (view[..., 0] > 200) & (view[..., 1] < 70) & (view[..., 2] > 140)


def span(pixels):
    """The smallest box around the true pixels."""
    ys, xs = pixels.nonzero()
    return np.array([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1])


@pytest.mark.parametrize(("x", "y"), [(0, 0), (1337, 411), (2047, 1023)])
def test_one_bad_pixel_in_two_million_is_ringed_and_enlarged(x, y):
    mask = np.zeros((1024, 2048), np.uint8)
    mask[y, x] = 19
    evidence = Evidence(grey(2048, 1024), mask=saved("mask.png", mask), values=(19,))
    whole, close_up = views(evidence)
    left, top, right, bottom = span(marked(whole))
    assert min(right - left, bottom - top) > 20
    assert ((left + right) / 2 / whole.shape[1], (top + bottom) / 2 / whole.shape[0]) == pytest.approx(
        (x / 2048, y / 1024), abs=0.13
    )
    assert span(marked(close_up)) == pytest.approx([125, 125, 135, 135], abs=2)
    assert draw(evidence).legend == f"1 pixel of value 19, at x {x}, y {y}"


@pytest.mark.slow
def test_a_huge_mask_is_drawn_in_2_gb_and_left_out_in_less(cli):
    masks = "sample_configs/data/masks"
    mask = Image.new("L", (13000, 13000))
    mask.putpixel((12000, 77), 19)
    mask.save(f"{masks}/labels/train/000.png", compress_level=1)
    Image.new("RGB", mask.size).save(f"{masks}/images/train/000.jpg")

    def page(limit):
        arguments = "sample_configs/segmenter.py --no-dry-run --jobs 1 --select label-out-of-range --format html"
        done = cli(*arguments.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
        assert (done.returncode, done.stderr) == (1, "")
        return done.stdout

    roomy = page(2_000_000_000)
    assert "1 pixel of value 19, at x 12000, y 77" in roomy
    assert roomy.count("is too large to draw") == 1
    assert "not drawn, since it would take too much memory" in page(700_000_000)


def test_shrinking_loses_none_of_many_lone_pixels():
    mask = np.zeros((2000, 2000), np.uint8)
    mask[:600, :600] = mask[1501, 1703] = 7
    [view] = views(Evidence(None, mask=saved("mask.png", mask), values=(7,)))
    assert marked(view)[150:, 150:].any()


@pytest.mark.parametrize(("kind", "value"), [(np.uint16, 300), (bool, 255), ("P", 3)])
def test_masks_are_read_by_their_raw_values(kind, value):
    mask = np.zeros((40, 40), np.uint8 if kind == "P" else kind)
    mask[:10] = value
    image = Image.fromarray(mask)
    if kind == "P":
        image.putpalette([9] * 768)
    image.save("mask.png")
    assert draw(Evidence("absent.jpg", mask="mask.png", values=(value,))).legend.startswith("400 pixels")


def test_a_box_is_drawn_on_the_image_as_the_loader_turns_it():
    exif = Image.Exif()
    exif[0x0112] = 6
    image = saved("image.jpg", np.zeros((130, 100, 3), np.uint8).swapaxes(0, 1), exif=exif)
    [view] = views(Evidence(image, box=(20, 30, 60, 110)))
    assert view.shape[:2] == (260, 200)
    assert span(marked(view)) == pytest.approx([38, 58, 122, 222], abs=1)


@pytest.mark.parametrize(
    "box", [(900, 50, 980, 90), (0.1, 0.2, 0.4, 0.5), (60, 40, 20, 10), (5, 5, 5, 5), (-1e30, 0, 1e30, 9)]
)
def test_a_box_is_visible_wherever_it_lies(box):
    assert all(marked(view).sum() > 15 for view in views(Evidence(grey(640, 480), box=box)))


def test_evidence_that_cannot_be_read_is_left_out():
    Path("cut.jpg").write_bytes(Path(grey(64, 64)).read_bytes()[:200])
    assert [draw(Evidence(file, box=(0, 0, 9, 9))) for file in (None, "absent.jpg", "cut.jpg", ".")] == [None] * 4
    assert len(views(Evidence("image.jpg", box=(0, 0, float("nan"), 9)))) == 1


def test_the_page_stays_under_5_mb_and_keeps_what_matters():
    noise = saved("noise.png", np.random.default_rng(0).integers(0, 256, (260, 420, 3), np.uint8))
    note = Finding("a-rule", "info", "<é>" * 5000, ("<é>" * 5000,) * 100, evidence=(Evidence(noise),) * 9)
    notes = [replace(note, summary="a note", details=()) for _ in range(3000)]
    rows = [LabelRow("class", (n,), f"n{n:08}", n, n, f"n{n:08}", {"train": n}) for n in range(21_841)]
    rows[-1] = replace(rows[-1], breaks=("the very last row",))
    report = Report(
        [note, note, *notes, Finding("a-rule", "error", "the one error")],
        [Skipped(f"{n}.py", "data", f"reason {n} " * 50) for n in range(2000)],
        label_tables=[LabelTable("config.py", "label", ("train",), tuple(rows))] * 3,
    )
    page = render(report, "html")
    assert len(page.encode()) < 5_000_000
    assert "the one error" in page
    assert re.search("<td[^>]*>the very last row", page)
    assert len(re.findall("There is no room here for", page)) == 4


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("chromium-browser")
        assert executable, "install Chromium"
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report from a file. The test fails if the page asks for anything more, or if the browser complains."""
    context = browser.new_context(offline=True)
    file, requests, complaints = tmp_path / "report.html", [], []

    def open_report(report):
        file.write_text(render(report, "html"))
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(file.as_uri())
        return page

    yield open_report
    context.close()
    assert ([url for url in requests if not url.startswith("data:")], complaints) == ([file.as_uri()], [])


@pytest.mark.browser
def test_a_segmentation_report_shows_the_bad_pixel(check, opened):
    file = "sample_configs/data/masks/labels/train/003.png"
    mask = np.array(Image.open(file))
    mask[20, 30] = 9
    saved(file, mask)
    page = opened(check("_base_ = 'sample_configs/segmenter.py'", label_tables=True))
    assert page.inner_text("#verdict") == "Don't launch this job"
    assert page.inner_text("article mark") == "num_classes=4"
    assert "1 pixel of value 9, at x 30, y 20" in page.inner_text("figcaption")
    screen = np.asarray(Image.open(io.BytesIO(page.locator("figure").screenshot())), int)
    assert marked(screen).sum() > 100
    assert page.locator("tr.broken td").all_inner_texts()[:4] == ["9", "-", "9", "-"]
    assert "dry run: --no-dry-run" in page.inner_text("#skipped")


@pytest.mark.browser
def test_a_detection_report_charts_the_classes_and_fits_a_phone(check, opened):
    report = check("_base_ = 'sample_configs/cascade_rcnn.py'", label_tables=True)
    report.label_tables[0].rows[0].counts["train"] = 12
    report.dry_runs.append(DryRun("config.py", "passed", "cuda:0"))
    page = opened(report)
    assert page.inner_text("#verdict") == "Nothing blocks this job"
    assert page.inner_text("#dry-run li") == "dry run passed on cuda:0"
    assert page.locator(".chart tbody th").all_inner_texts() == ["disc", "square", "wedge"]
    first, second, _ = (bar.bounding_box()["width"] for bar in page.locator(".chart td:nth-of-type(1) i").all())
    assert first == pytest.approx(2 * second, abs=1)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.browser
def test_markup_in_users_text_is_shown_as_text(opened):
    text = MARKUP
    finding = Finding("a-rule", "error", text, (text,), text, text, text, text, evidence=(Evidence(grey(9, 9), text),))
    row = LabelRow("class", (text,), text, 0, 0, text, {"train": 1}, (text,))
    table = LabelTable(text, "pixel", ("train",), (row,))
    page = opened(Report([finding], [Skipped(text, text, text)], python=text, label_tables=[table]))
    assert page.title() == f"cfglint: {text}"
    assert (page.locator("script").count(), page.locator("img").count()) == (0, 1)
    for place in ("h3", "figcaption", ".path td", ".chart tbody th", "#skipped li", "footer"):
        assert text in page.text_content(place)


@pytest.mark.browser
def test_the_sheets_boxes_and_names_lie_on_their_objects_and_fit_a_phone(check, opened):
    report = check("_base_ = 'sample_configs/cascade_rcnn.py'", label_tables=True, sheets=True)
    strip = report.sheets[0].strips[0]
    strip.names[0] = MARKUP
    strip.samples[1] = ShownSample(grey(400, 100))
    page = opened(report)
    for width in (1366, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        frame = page.locator(".frame").first
        image = frame.locator("img").evaluate("image => image.getBoundingClientRect().toJSON()")
        scale = image["width"] / 64
        for target, polygon in zip(strip.samples[0].targets, frame.locator("polygon").all()):
            box = polygon.evaluate("shape => shape.getBoundingClientRect().toJSON()")
            drawn = [box["left"] - image["x"], box["top"] - image["y"], box["right"] - image["x"]]
            assert drawn == pytest.approx([scale * number for number in target.outline[:3]], abs=2)
    assert frame.locator("polygon").count() == 3
    assert {"square", "wedge", MARKUP[:31] + "…"} == set(frame.locator("b").all_inner_texts())
    assert (page.locator("script").count(), page.locator(".bins").count()) == (0, 2)


@pytest.mark.browser
def test_a_plan_is_plotted_to_scale_and_fits_a_phone(opened):
    plan = Plan(
        MARKUP,
        iterations=100,
        peak_lr=0.1,
        final_lr=0.05,
        lr_curve=((0, 0.1), (49, 0.1), (50, 0.05), (99, 0.05)),
        parts=(PlannedPart(MARKUP, 10, {MARKUP: 5}),),
        stages=(PlannedStage(75, (MARKUP,)),),
        checkpoints=(50, 100),
    )
    page = opened(Report(plans=[plan]))
    curve, area, stage = (
        page.locator(f"#plan {part}").evaluate("path => path.getBBox().x + ' ' + path.getBBox().height").split()
        for part in (".curve", ".area", ".stage path")
    )
    assert float(curve[1]) == float(area[1]) / 2
    assert float(stage[0]) == LEFT + 0.75 * (RIGHT - LEFT)
    assert page.locator(".parts td").all_inner_texts() == [MARKUP, "10", "-", f"50% from {MARKUP}, 50% random"]
    assert page.locator("script, img").count() == 0
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
