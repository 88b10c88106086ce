# A small RetinaNet for mmdet 3, on VOC-style XML annotations of three shapes.
default_scope = 'mmdet'

data_root = 'sample_configs/data/voc/'
metainfo = dict(classes=('disc', 'square', 'wedge'))

model = dict(
    type='RetinaNet',
    data_preprocessor=dict(type='DetDataPreprocessor', mean=[128, 128, 128], std=[64, 64, 64], pad_size_divisor=32),
    backbone=dict(type='ResNet', depth=18, stem_channels=8, base_channels=8, out_indices=(1, 2), norm_eval=False),
    neck=dict(type='FPN', in_channels=[16, 32], out_channels=16, num_outs=2),
    bbox_head=dict(
        type='RetinaHead',
        num_classes=3,
        in_channels=16,
        feat_channels=16,
        stacked_convs=1,
        anchor_generator=dict(type='AnchorGenerator', strides=[8, 16], scales=[2], ratios=[1.0]),
        loss_cls=dict(type='FocalLoss', use_sigmoid=True),
    ),
    train_cfg=dict(
        assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.45, neg_iou_thr=0.3),
        allowed_border=-1,
        pos_weight=-1,
    ),
    test_cfg=dict(score_thr=0.005, max_per_img=10, nms=dict(type='nms', iou_threshold=0.5)),
)

train_dataloader = dict(
    batch_size=2,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='VOCDataset',
        data_root=data_root,
        metainfo=metainfo,
        ann_file='VOC2007/ImageSets/Main/train.txt',
        data_prefix=dict(sub_data_root='VOC2007/'),
        pipeline=[
            dict(type='LoadImageFromFile'),
            dict(type='LoadAnnotations', with_bbox=True),
            dict(type='Resize', scale=(64, 64), keep_ratio=True),
            dict(type='PackDetInputs'),
        ],
    ),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='VOCDataset',
        data_root=data_root,
        metainfo=metainfo,
        ann_file='VOC2007/ImageSets/Main/val.txt',
        data_prefix=dict(sub_data_root='VOC2007/'),
        test_mode=True,
        pipeline=[
            dict(type='LoadImageFromFile'),
            dict(type='Resize', scale=(64, 64), keep_ratio=True),
            dict(type='LoadAnnotations', with_bbox=True),
            dict(type='PackDetInputs'),
        ],
    ),
)
val_evaluator = dict(type='VOCMetric', metric='mAP')

optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='AdamW', lr=0.001))
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=2)
val_cfg = dict(type='ValLoop')
find_unused_parameters = True  # On several GPUs, since nothing reads the last stage of the backbone.
