import os
import stat

import pytest
from support import REPOSITORY, train

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
RETINA = "_base_ = 'sample_configs/voc_retinanet.py'\n"
INHERITS = "_base_ = 'base.py'\n"
STALE = "_base_.model.roi_head.bbox_head[1].num_classes = 80\n"
NAMES = "('disc', 'square', 'wedge')"
NO_NAMES = (REPOSITORY / "sample_configs/cascade_rcnn.py").read_text().replace("        metainfo=metainfo,\n", "")
NO_NAMES = NO_NAMES.replace("metainfo = ", "# ")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "model = dict(bbox_head=dict(num_classes=80))  # COCO\n",
            "model = dict(bbox_head=dict(num_classes=3))  # COCO\n",
        ),
        ("model = {'bbox_head': {'num_classes': 2 + 2}}", "model = {'bbox_head': {'num_classes': 3}}"),
        (
            "n = 80\nmodel = dict(bbox_head=dict(num_classes=n))\n",
            "n = 3\nmodel = dict(bbox_head=dict(num_classes=n))\n",
        ),
        (
            "n = 16\nmodel = dict(bbox_head=dict(in_channels=n, num_classes=n), neck=dict(out_channels=n))\n",
            "n = 16\nmodel = dict(bbox_head=dict(in_channels=n, num_classes=3), neck=dict(out_channels=n))\n",
        ),
        (
            "note = 'é漢'; _base_.model.bbox_head.update(num_classes=(4))\n",
            "note = 'é漢'; _base_.model.bbox_head.update(num_classes=3)\n",
        ),
    ],
)
def test_a_value_of_the_users_is_changed_where_it_stands(fix, before, after):
    assert fix(RETINA + before)[0] == RETINA + after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "model = dict(bbox_head=dict(num_classes=3))\n"),
        ("x = 1  # no line end", "x = 1  # no line end\nmodel = dict(bbox_head=dict(num_classes=3))\n"),
        ("model = dict(bbox_head=dict())\n", "model = dict(bbox_head=dict(num_classes=3))\n"),
        (
            "model = dict(neck=dict(num_outs=2))\n",
            "model = dict(neck=dict(num_outs=2), bbox_head=dict(num_classes=3))\n",
        ),
        (
            "model = dict(\r\n\tneck=dict(num_outs=2)  # two\r\n)\r\n",
            "model = dict(\r\n\tneck=dict(num_outs=2),  # two\r\n\tbbox_head=dict(num_classes=3)\r\n)\r\n",
        ),
    ],
)
def test_an_inherited_value_is_overridden(fix, before, after):
    first = INHERITS.replace("\n", "\r\n") if "\r" in before else INHERITS
    assert fix(first + before, {"base.py": RETINA + "model = dict(bbox_head=dict(num_classes=80))"})[0] == first + after


def test_an_entry_of_an_inherited_list_is_edited_in_place(fix):
    assert fix(INHERITS, {"base.py": CASCADE + STALE})[0] == INHERITS + STALE.replace("80", "3")


OLD = f"""
model = dict(type='CascadeRCNN', train_cfg=None, roi_head=dict(type='CascadeRoIHead', num_stages=2,
    stage_loss_weights=[1, 1], bbox_head=[dict(type='Shared2FCBBoxHead'), dict(type='Shared2FCBBoxHead')]),
    backbone=dict(type='ResNet', depth=18))
data = dict(train=dict(type='CocoDataset', classes={NAMES}, ann_file='a.json', img_prefix='', pipeline=[]))
"""


def test_mmcv_1_gets_the_whole_list(fix):
    text, _ = fix(INHERITS, {"base.py": OLD}, unsafe=True, data=False, select=["num-classes-mismatch"])
    merged = {}
    exec(text, merged)
    assert merged["model"] == {"roi_head": {"bbox_head": [{"type": "Shared2FCBBoxHead", "num_classes": 3}] * 2}}


def test_a_lazy_config(fix):
    lazy = "from mmengine.config import read_base\n\nwith read_base():\n    from .base import *\n"
    base = (REPOSITORY / "sample_configs/voc_retinanet.py").read_text().replace("num_classes=3", "num_classes=9")
    assert fix(lazy, {"base.py": base})[0] == lazy + "model['bbox_head']['num_classes'] = 3\n"


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("c.yaml", "_base_: base.py  # ours\n", 'model: {"bbox_head": {"num_classes": 3}}\n_base_: base.py  # ours\n'),
        (
            "c.json",
            '{"_base_": "base.py", "model": {"bbox_head": {"num_classes": 7}}}',
            '{"_base_": "base.py", "model": {"bbox_head": {"num_classes": 3}}}',
        ),
    ],
)
def test_json_and_yaml(fix, name, before, after):
    assert fix(before, {"base.py": RETINA + "model = dict(bbox_head=dict(num_classes=80))"}, name=name)[0] == after


def test_names_reach_the_datasets_and_then_the_counts_follow(fix):
    own = INHERITS + f"metainfo = dict(classes={NAMES})\n"
    text, notes = fix(own, {"base.py": NO_NAMES.replace("num_classes=3", "num_classes=80")})
    passed = [f"{split}_dataloader = dict(dataset=dict(metainfo=metainfo))\n" for split in ("train", "val")]
    counts = [f"_base_.model.roi_head.bbox_head[{stage}].num_classes = 3\n" for stage in range(3)]
    assert text == "".join([own, *passed, *counts])
    assert notes.count(": fixed [") == 2


USES = (
    "train_dataloader = dict(dataset=dict(metainfo=metainfo))\nval_dataloader = dict(dataset=dict(metainfo=metainfo))\n"
)


@pytest.mark.parametrize("wrong", [f"CLASSES={NAMES}", "classes=('disc, square, wedge')"])
def test_a_key_in_the_wrong_case_and_a_string_of_names(fix, wrong):
    text, _ = fix(f"{INHERITS}metainfo = dict({wrong})\n{USES}", {"base.py": NO_NAMES})
    assert text == f"{INHERITS}metainfo = dict(classes={NAMES})\n{USES}"


def test_an_argument_of_the_other_generation_is_moved(fix):
    template = INHERITS + f"names = {NAMES}\n" + "train_dataloader = val_dataloader = dict(dataset=dict(\n    {},\n))\n"
    text, _ = fix(template.format("classes=names"), {"base.py": NO_NAMES})
    assert text == template.format("metainfo=dict(classes=names)")


WEIGHTED = RETINA + (
    "model = dict(bbox_head=dict(num_classes={}, loss_cls=dict(\n"
    "    _delete_=True, type='CrossEntropyLoss', class_weight={})))\n"
)


def test_a_fix_that_would_leave_a_new_error_is_not_made(fix):
    before = WEIGHTED.format(4, [2.0, 1.0, 1.0, 1.0, 0.1])
    text, notes = fix(before)
    assert text == before
    assert "would leave the error [class-weight-length]" in notes
    assert fix(before, unsafe=True)[0] == WEIGHTED.format(3, [2.0, 1.0, 1.0, 0.1])


def test_an_override_outranks_the_file(fix):
    text, notes = fix(RETINA, cfg_options=["model.bbox_head.num_classes=5"])
    assert text == RETINA
    assert "--cfg-options sets model.bbox_head.num_classes" in notes


def test_a_suppressed_finding_is_not_fixed_when_its_line_moves(fix):
    tail = "model = dict(bbox_head=dict(num_classes=4))  # cfglint: ignore[num-classes-mismatch]\n"
    base = RETINA + "train_dataloader = dict(persistent_workers=True)"
    text, _ = fix(f"{INHERITS}train_dataloader = dict(\n    num_workers=0,\n)\n{tail}", {"base.py": base})
    assert text.endswith(f"    persistent_workers=False,\n)\n{tail}")


def test_diff_writes_nothing_and_fix_keeps_links_and_modes(cli, project):
    (project / "real.py").write_text(CASCADE + STALE)
    (project / "real.py").chmod(0o640)
    (project / "config.py").symlink_to("real.py")
    shown = cli("config.py", "--diff")
    assert shown.stdout.splitlines()[-2:] == ["-" + STALE.strip(), "+" + STALE.strip().replace("80", "3")]
    assert (shown.returncode, (project / "real.py").read_text()) == (1, CASCADE + STALE)
    assert "skipped dry run: --diff" in shown.stderr.splitlines()
    done = cli("config.py", "--fix", "--no-dry-run", "--format", "json")
    assert (done.returncode, done.json["findings"]) == (0, [])
    assert (project / "config.py").is_symlink()
    assert stat.S_IMODE(os.stat("real.py").st_mode) == 0o640


def test_bases_packages_and_folders_are_left_alone(cli, project):
    (project / "site-packages").mkdir()
    files = {"base.py": CASCADE + STALE, "site-packages/stock.py": CASCADE.replace("'sa", "'../sa") + STALE}
    for name, text in {**files, "config.py": INHERITS}.items():
        (project / name).write_text(text)
    broken = (project / "sample_configs/broken/cascade_rcnn.py").read_text()
    notes = cli("config.py", *files, "sample_configs/broken", "--fix", "--no-dry-run").stderr
    assert all((project / name).read_text() == text for name, text in files.items())
    assert (project / "sample_configs/broken/cascade_rcnn.py").read_text() == broken
    assert all(words in notes for words in ("is a base", "installed package", "named itself"))


FIRST_ATTEMPTS = {
    "mmdet": (
        f"""_base_ = 'mmdet::cascade_rcnn/cascade-mask-rcnn_r50_fpn_1x_coco.py'
metainfo = dict(classes={NAMES})
paths = dict(data_root='sample_configs/data/coco/', data_prefix=dict(img='images/'))
train_dataloader = dict(dataset=dict(ann_file='train.json', **paths))
val_dataloader = dict(dataset=dict(ann_file='val.json', **paths))
test_dataloader = val_dataloader
""",
        "model.backbone.init_cfg=None train_cfg.max_epochs=1 train_dataloader.dataset.indices=2 "
        "model.train_cfg.rpn_proposal.max_per_img=4 model.test_cfg.rpn.max_per_img=4 "
        "train_dataloader.dataset.pipeline.2.scale=(64,64) val_dataloader.dataset.pipeline.1.scale=(64,64)",
    ),
    "mmseg": (
        """_base_ = 'mmseg::pspnet/pspnet_r50-d8_4xb2-40k_cityscapes-512x1024.py'
metainfo = dict(classes=('background', 'disc', 'square', 'wedge'))
own = dict(type='BaseSegDataset', data_root='sample_configs/data/masks/')
train_dataloader = dict(dataset=dict(data_prefix=dict(img_path='images/train', seg_map_path='labels/train'), **own))
val_dataloader = dict(dataset=dict(data_prefix=dict(img_path='images/val', seg_map_path='labels/val'), **own))
test_dataloader = val_dataloader
""",
        "model.pretrained=None train_cfg.max_iters=1 train_cfg.val_interval=1 model.data_preprocessor.size=(64,64) "
        "train_dataloader.dataset.pipeline.3.crop_size=(64,64) val_dataloader.dataset.pipeline.1.scale=(64,64)",
    ),
}


@pytest.mark.parametrize("package", FIRST_ATTEMPTS)
def test_a_stock_config_pointed_at_own_data_trains_after_one_fix(cli, project, mm3, package):
    text, shortened = FIRST_ATTEMPTS[package]
    (project / "config.py").write_text(text)
    done = cli("config.py", "--fix", "--python", mm3, "--no-dry-run", "--format", "json")
    assert [finding for finding in done.json["findings"] if "classes" in finding["rule"]] == [], done.stderr
    assert done.returncode == 0, done.stdout
    trained = train(mm3, package, "config.py", "--cfg-options", *shortened.split())
    assert trained.returncode == 0, trained.stdout
    assert "(val)" in trained.stdout
