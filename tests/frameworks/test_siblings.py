"""The class and keypoint counts of mmpose, mmaction2, mmocr and mmdet3d, and the types that they register."""

import pytest
from support import only, rules_of

FINDING = "num-classes-mismatch"
METAINFO = "dataset_info = dict(keypoint_info={0: dict(name='head'), 1: dict(name='fin'), 2: dict(name='tail')})"


def config(scope, model, dataset, rest=""):
    loader = f"dict(batch_size=2, sampler=dict(type='DefaultSampler'), dataset={dataset})"
    return f"default_scope = {scope!r}\nmodel = {model}\ntrain_dataloader = {loader}\n{rest}"


def pose(head, steps="dict(type='RandomFlip')"):
    dataset = f"dict(type='CocoDataset', metainfo=dict(from_file='fish.py'), pipeline=[{steps}])"
    return config("mmpose", f"dict(type='TopdownPoseEstimator', head=dict(in_channels=8, {head}))", dataset)


def action(classes):
    model = f"dict(type='Recognizer3D', cls_head=dict(type='I3DHead', in_channels=8, num_classes={classes}))"
    return config("mmaction", model, "dict(type='VideoDataset', multi_class=True, num_classes=3)")


def extraction(classes, metainfo="'classes.txt'"):
    model = f"dict(type='SDMGR', kie_head=dict(type='SDMGRHead', num_classes={classes}))"
    return config("mmocr", model, f"dict(type='WildReceiptDataset', metainfo={metainfo})")


def lidar(classes):
    model = f"dict(type='VoxelNet', bbox_head=dict(type='Anchor3DHead', num_classes={classes}))"
    return config(
        "mmdet3d", model, "dict(type='KittiDataset', metainfo=dict(classes=['Pedestrian', 'Cyclist', 'Car']))"
    )


@pytest.fixture
def counts(check):
    files = {"fish.py": METAINFO, "classes.txt": "0 other\n1 date\n2 total\n"}
    return lambda text: check(text, files, select=[FINDING])


@pytest.mark.parametrize(
    "text, key, against",
    [
        (pose("type='HeatmapHead', out_channels=17"), "model.head.out_channels", "the dataset has 3 keypoints"),
        (pose("type='RLEHead', num_joints=2"), "model.head.num_joints", "the dataset has 3 keypoints"),
        (action(400), "train_dataloader.dataset.num_classes", "model.cls_head.num_classes is 400"),
        (extraction(2), "model.kie_head.num_classes", "the dataset has 3 classes"),
        (lidar(1), "model.bbox_head.num_classes", "the dataset has 3 classes"),
    ],
    ids=["heatmaps", "regression", "label vectors", "key extraction", "lidar"],
)
def test_a_wrong_count_is_named_with_its_key(text, key, against, counts):
    finding = only(counts(text))
    assert (finding.severity, finding.key) == ("error", key)
    assert against in finding.message


@pytest.mark.parametrize(
    "text",
    [
        pose("type='HeatmapHead', out_channels=3"),
        pose("type='HeatmapHead', out_channels=9, decoder=dict(type='UDPHeatmap', heatmap_type='combined')"),
        pose("type='HeatmapHead', out_channels=2", "dict(type='KeypointConverter', num_keypoints=2, mapping=[])"),
        action(3),
        extraction(3),
        extraction(4, metainfo=None),
        lidar(3),
    ],
    ids=["heatmaps", "with offsets", "converted", "label vectors", "key extraction", "no class list", "lidar"],
)
def test_a_count_that_may_be_right_is_left_alone(text, counts):
    assert rules_of(counts(text)) == []


def test_without_a_flip_the_metainfo_may_be_what_is_wrong(counts):
    assert rules_of(counts(pose("type='HeatmapHead', out_channels=17", steps=""))) == [f"warning {FINDING}"]


def test_a_package_may_register_into_anothers_scope(check):
    head = "dict(type='AVARoIHead', bbox_head=dict(type='BBoxHeadAVA', in_channel=8))"
    text = config("mmaction", f"dict(type='FastRCNN', _scope_='mmdet', roi_head={head})", "dict(type='AVADataset')")
    report = check(text, select=["type-unknown", "argument-unknown"])
    assert [finding.key for finding in report.findings] == ["model.roi_head.bbox_head.in_channel"]


def test_a_registry_imports_its_locations(check):
    part = "from mmpose.registry import MODELS\n@MODELS.register_module()\nclass {}: pass".format
    files = {
        **dict.fromkeys(["mmpose/__init__.py", "mmpose/models/__init__.py"], ""),
        "mmpose/version.py": "__version__ = '1.3.2'",
        "mmpose/registry.py": "MODELS = Registry('model', locations=['mmpose.models.listed'])",
        "mmpose/models/listed.py": part("Listed"),
        "mmpose/models/forgotten.py": part("Forgotten"),
    }
    dataset = "dict(type='mmengine.ConcatDataset', datasets=[])"
    keys = {
        name: [one.key for one in check(config("mmpose", f"dict(type={name!r})", dataset), files).findings]
        for name in ("Listed", "Forgotten")
    }
    assert ("model.type" in keys["Listed"], "model.type" in keys["Forgotten"]) == (False, True)
