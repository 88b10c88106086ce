# A small Oriented R-CNN for mmrotate 0.3, on DOTA labels of three shapes.
angle_version = 'le90'
data_root = 'sample_configs/data/dota/'
classes = ('disc', 'square', 'wedge')

assigner = dict(type='MaxIoUAssigner', pos_iou_thr=0.5, neg_iou_thr=0.3)
proposals = dict(nms_pre=50, max_per_img=20, min_bbox_size=0, nms=dict(type='nms', iou_threshold=0.8))
model = dict(
    type='OrientedRCNN',
    backbone=dict(type='ResNet', depth=18, stem_channels=8, base_channels=8, out_indices=(1, 2), norm_eval=False),
    neck=dict(type='FPN', in_channels=[16, 32], out_channels=16, num_outs=2),
    rpn_head=dict(
        type='OrientedRPNHead',
        version=angle_version,
        in_channels=16,
        feat_channels=16,
        anchor_generator=dict(type='AnchorGenerator', strides=[8, 16], scales=[2], ratios=[1.0]),
        bbox_coder=dict(type='MidpointOffsetCoder', angle_range=angle_version),
    ),
    roi_head=dict(
        type='OrientedStandardRoIHead',
        bbox_roi_extractor=dict(
            type='RotatedSingleRoIExtractor',
            roi_layer=dict(type='RoIAlignRotated', out_size=7, clockwise=True),
            out_channels=16,
            featmap_strides=[8, 16],
        ),
        bbox_head=dict(
            type='RotatedShared2FCBBoxHead',
            num_classes=3,
            in_channels=16,
            fc_out_channels=32,
            reg_class_agnostic=True,
            bbox_coder=dict(type='DeltaXYWHAOBBoxCoder', angle_range=angle_version),
        ),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=assigner,
            sampler=dict(type='RandomSampler', num=32, pos_fraction=0.5, add_gt_as_proposals=False),
            allowed_border=-1,
            pos_weight=-1,
        ),
        rpn_proposal=proposals,
        rcnn=dict(
            assigner=dict(assigner, iou_calculator=dict(type='RBboxOverlaps2D')),
            sampler=dict(type='RRandomSampler', num=16, pos_fraction=0.5),
            pos_weight=-1,
        ),
    ),
    test_cfg=dict(rpn=proposals, rcnn=dict(score_thr=0.05, max_per_img=10, nms=dict(iou_thr=0.1))),
)

normalize = dict(type='Normalize', mean=[128, 128, 128], std=[64, 64, 64])
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations', with_bbox=True),
    dict(type='RResize', img_scale=(64, 64)),
    dict(type='RRandomFlip', flip_ratio=0.5, version=angle_version),
    normalize,
    dict(type='DefaultFormatBundle'),
    dict(type='Collect', keys=['img', 'gt_bboxes', 'gt_labels']),
]
test_steps = [dict(type='RResize'), normalize, dict(type='DefaultFormatBundle'), dict(type='Collect', keys=['img'])]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='MultiScaleFlipAug', img_scale=(64, 64), flip=False, transforms=test_steps),
]
dataset = dict(
    type='DOTADataset',
    classes=classes,
    version=angle_version,
    ann_file=data_root + 'labels/',
    img_prefix=data_root + 'images/',
)
held_out = dict(dataset, ann_file=data_root + 'val/labels/', img_prefix=data_root + 'val/images/')
data = dict(
    samples_per_gpu=2,
    workers_per_gpu=0,
    train=dict(dataset, pipeline=train_pipeline),
    val=dict(held_out, pipeline=test_pipeline),
    test=dict(held_out, pipeline=test_pipeline),
)
evaluation = dict(metric='mAP', nproc=1)

optimizer = dict(type='AdamW', lr=0.001)
optimizer_config = dict(grad_clip=None)
lr_config = dict(policy='fixed')
runner = dict(type='EpochBasedRunner', max_epochs=2)
checkpoint_config = dict(interval=1)
log_config = dict(interval=1, hooks=[dict(type='TextLoggerHook')])
log_level = 'INFO'
load_from = resume_from = None
workflow = [('train', 1)]
find_unused_parameters = True  # On several GPUs, since nothing reads the last stage of the backbone.
