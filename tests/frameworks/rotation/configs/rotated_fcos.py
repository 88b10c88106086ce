# A small rotated FCOS for mmrotate 1, on the sample DOTA labels.
default_scope = "mmrotate"
find_unused_parameters = True  # The backbone's last stage feeds nothing.

model = dict(
    type="mmdet.FCOS",
    data_preprocessor=dict(type="mmdet.DetDataPreprocessor", mean=[128] * 3, std=[64] * 3, boxtype2tensor=False),
    backbone=dict(type="mmdet.ResNet", depth=18, stem_channels=8, base_channels=8, out_indices=(1, 2)),
    neck=dict(type="mmdet.FPN", in_channels=[16, 32], out_channels=32, num_outs=2),
    bbox_head=dict(
        type="RotatedFCOSHead",
        num_classes=3,
        in_channels=32,
        feat_channels=32,
        stacked_convs=1,
        strides=[8, 16],
        regress_ranges=((-1, 16), (16, 1000)),
        angle_version="le90",
        use_hbbox_loss=True,
        scale_angle=False,
        bbox_coder=dict(type="DistanceAnglePointCoder", angle_version="le90"),
        angle_coder=dict(type="CSLCoder", angle_version="le90"),
        loss_bbox=dict(type="mmdet.IoULoss"),
        loss_angle=dict(type="SmoothFocalLoss"),
    ),
    test_cfg=dict(score_thr=0.001, max_per_img=10, nms=dict(type="nms_rotated", iou_threshold=0.1)),
)

load = dict(type="mmdet.LoadImageFromFile")
resize = dict(type="mmdet.Resize", scale=(128, 128), keep_ratio=True)
boxes = [
    dict(type="mmdet.LoadAnnotations", box_type="qbox"),
    dict(type="ConvertBoxType", box_type_mapping=dict(gt_bboxes="rbox")),
]
pack = dict(type="mmdet.PackDetInputs", meta_keys=("img_id", "ori_shape", "img_shape", "scale_factor"))
dataset = dict(
    type="DOTADataset",
    metainfo=dict(classes=("disc", "square", "wedge")),
    data_root="sample_configs/data/dota/",
    ann_file="labels/",
    data_prefix=dict(img_path="images/"),
)
train_dataloader = dict(
    batch_size=2,
    sampler=dict(type="DefaultSampler"),
    dataset=dict(dataset, pipeline=[load, *boxes, resize, dict(type="RandomRotate", prob=0.5), pack]),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        dataset, data_root="sample_configs/data/dota/val/", test_mode=True, pipeline=[load, resize, *boxes, pack]
    ),
)
val_evaluator = dict(type="DOTAMetric")

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=0.001))
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=1)
val_cfg = dict(type="ValLoop")
