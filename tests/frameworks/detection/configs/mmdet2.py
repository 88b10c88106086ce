# A small RetinaNet for mmdet 2, on the sample VOC data.
model = dict(
    type="RetinaNet",
    backbone=dict(type="ResNet", depth=18, stem_channels=8, base_channels=8, out_indices=(1, 2)),
    neck=dict(type="FPN", in_channels=[16, 32], out_channels=16, num_outs=2),
    bbox_head=dict(
        type="RetinaHead",
        num_classes=3,
        in_channels=16,
        feat_channels=16,
        stacked_convs=1,
        anchor_generator=dict(type="AnchorGenerator", strides=[8, 16], scales=[2], ratios=[1.0]),
        loss_cls=dict(type="FocalLoss", use_sigmoid=True),
    ),
    train_cfg=dict(
        assigner=dict(type="MaxIoUAssigner", pos_iou_thr=0.45, neg_iou_thr=0.3), allowed_border=-1, pos_weight=-1
    ),
    test_cfg=dict(score_thr=0.0, max_per_img=100, nms=dict(type="nms", iou_threshold=0.5)),
)
normalize = dict(type="Normalize", mean=[128, 128, 128], std=[64, 64, 64])
common = dict(type="VOCDataset", classes=("disc", "square", "wedge"), img_prefix="sample_configs/data/voc/VOC2007/")
data = dict(
    samples_per_gpu=2,
    workers_per_gpu=0,
    train=dict(
        **common,
        ann_file="sample_configs/data/voc/VOC2007/ImageSets/Main/train.txt",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="Resize", img_scale=(64, 64)),
            dict(type="RandomFlip", flip_ratio=0.5),
            normalize,
            dict(type="DefaultFormatBundle"),
            dict(type="Collect", keys=["img", "gt_bboxes", "gt_labels"]),
        ],
    ),
    val=dict(
        **common,
        ann_file="sample_configs/data/voc/VOC2007/ImageSets/Main/val.txt",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(
                type="MultiScaleFlipAug",
                img_scale=(64, 64),
                transforms=[
                    dict(type="Resize"),
                    normalize,
                    dict(type="ImageToTensor", keys=["img"]),
                    dict(type="Collect", keys=["img"]),
                ],
            ),
        ],
    ),
)
data["test"] = dict(data["val"])
evaluation = dict(metric="mAP")
optimizer = dict(type="AdamW", lr=0.001)
optimizer_config = dict()
lr_config = dict(policy="fixed")
runner = dict(type="EpochBasedRunner", max_epochs=1)
workflow = [("train", 1)]
checkpoint_config = None
log_config = None
log_level = "ERROR"
load_from = None
resume_from = None
