"""The dry run through mmcv 1.x's runners."""

from support import only, stock

DETECTOR = """
_base_ = '{configs}/mask_rcnn/mask_rcnn_r50_fpn_fp16_1x_coco.py'
model = dict(
    backbone=dict(depth=18, base_channels=8, stem_channels=8, norm_cfg=dict(type='SyncBN'), norm_eval=False),
    neck=dict(in_channels=[8, 16, 32, 64]),
    roi_head=dict(bbox_head=dict(num_classes=3, fc_out_channels=8), mask_head=dict(num_classes=3, num_convs=0)))
root = 'sample_configs/data/coco/'
split = dict(classes=('disc', 'square', 'wedge'), img_prefix=root + 'images')
data = dict(train=dict(split, ann_file=root + 'train.json'), val=dict(split, ann_file=root + 'train.json'))
evaluation = dict(save_best='segm_mAP')
lr_config = dict(warmup=None)
log_config = dict(hooks=[dict(type='WandbLoggerHook')])
"""
SEGMENTER = """
_base_ = '{configs}/fcn/fcn_r18-d8_512x1024_80k_cityscapes.py'
model = dict(
    backbone=dict(base_channels=8, stem_channels=8),
    decode_head=dict(in_channels=64, channels=8, num_classes=4),
    auxiliary_head=dict(in_channels=32, channels=8, num_classes=4))
split = dict(type='CustomDataset', data_root='sample_configs/data/masks', classes=list('abcd'))
data = dict(
    train=dict(split, img_dir='images/train', ann_dir='labels/train'),
    val=dict(split, img_dir='images/train', ann_dir='labels/train'))
"""


def test_a_stock_detector_is_adapted_and_shrunk_and_its_syncbn_needs_a_launcher(dry_run, mm2):
    report = dry_run(DETECTOR.format(configs=stock(mm2, "mmdet") / "configs"), {"wandb.py": ""}, python=mm2)
    finding = only(report)
    assert (finding.severity, finding.key, report.dry_runs[0].status) == ("warning", "model.backbone", "passed")
    assert finding.summary.startswith("without a launcher the job crashes in a training step")
    assert "in a process group of one" in report.dry_runs[0].notes
    assert "on the CPU, images at 1/4 of their size and fewer candidate boxes" in report.dry_runs[0].notes


def test_a_tracker_that_is_left_out_must_still_import(dry_run, mm2):
    config = SEGMENTER.format(configs=stock(mm2, "mmseg") / "configs")
    finding = only(dry_run(config + "log_config = dict(hooks=[dict(type='MlflowLoggerHook')])\n", python=mm2))
    assert (finding.severity, finding.key) == ("error", "log_config.hooks.0")
    assert finding.summary.endswith("No module named 'mlflow'")


def test_what_reads_the_metrics_is_run_and_overrides_apply(dry_run, mm2):
    config = SEGMENTER.format(configs=stock(mm2, "mmseg") / "configs")
    finding = only(dry_run(config, python=mm2, cfg_options=["evaluation.save_best=mDice", "evaluation.rule=greater"]))
    assert finding.summary == "the job crashes while evaluating the val predictions: KeyError: 'mDice'"
    assert finding.key == "evaluation.save_best"
