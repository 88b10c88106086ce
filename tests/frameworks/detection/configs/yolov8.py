# A small YOLOv8 for mmyolo, on the sample COCO data.
default_scope = "mmyolo"
size = dict(widen_factor=0.0625, deepen_factor=0.1)
widths = [256, 512, 1024]
model = dict(
    type="YOLODetector",
    data_preprocessor=dict(type="YOLOv5DetDataPreprocessor", mean=[0, 0, 0], std=[255, 255, 255]),
    backbone=dict(type="YOLOv8CSPDarknet", **size),
    neck=dict(type="YOLOv8PAFPN", in_channels=widths, out_channels=widths, **size),
    bbox_head=dict(
        type="YOLOv8Head",
        head_module=dict(type="YOLOv8HeadModule", num_classes=3, in_channels=widths, widen_factor=0.0625),
    ),
    train_cfg=dict(assigner=dict(type="BatchTaskAlignedAssigner", num_classes=3, topk=3)),
    test_cfg=dict(multi_label=True, score_thr=0.0, max_per_img=10, nms=dict(type="nms", iou_threshold=0.6)),
)
common = dict(
    type="YOLOv5CocoDataset",
    data_root="sample_configs/data/coco/",
    data_prefix=dict(img="images/"),
    metainfo=dict(classes=("disc", "square", "wedge")),
)
train_dataloader = dict(
    batch_size=2,
    sampler=dict(type="DefaultSampler"),
    collate_fn=dict(type="yolov5_collate"),
    dataset=dict(
        **common,
        ann_file="train.json",
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LoadAnnotations"),
            dict(type="LetterResize", scale=(64, 64)),
            dict(type="mmdet.PackDetInputs"),
        ],
    ),
)
val_dataloader = dict(
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        **common,
        ann_file="val.json",
        test_mode=True,
        pipeline=[
            dict(type="LoadImageFromFile"),
            dict(type="LetterResize", scale=(64, 64)),
            dict(type="mmdet.PackDetInputs", meta_keys=("img_id", "ori_shape", "scale_factor", "pad_param")),
        ],
    ),
)
val_evaluator = dict(type="mmdet.CocoMetric", ann_file="sample_configs/data/coco/val.json")
optim_wrapper = dict(optimizer=dict(type="AdamW", lr=0.001))
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=1)
val_cfg = dict(type="ValLoop")
