# A small Cascade R-CNN for mmdet 3, on COCO-style annotations of three shapes.
default_scope = 'mmdet'

data_root = 'sample_configs/data/coco/'
metainfo = dict(classes=('disc', 'square', 'wedge'))
width = 16

model = dict(
    type='CascadeRCNN',
    data_preprocessor=dict(type='DetDataPreprocessor', mean=[128, 128, 128], std=[64, 64, 64], pad_size_divisor=32),
    backbone=dict(type='ResNet', depth=18, stem_channels=8, base_channels=8, out_indices=(0, 1, 2), norm_eval=False),
    neck=dict(type='FPN', in_channels=[8, 16, 32], out_channels=width, num_outs=3),
    rpn_head=dict(
        type='RPNHead',
        in_channels=width,
        feat_channels=width,
        anchor_generator=dict(type='AnchorGenerator', strides=[4, 8, 16], scales=[3], ratios=[1.0]),
    ),
    roi_head=dict(
        type='CascadeRoIHead',
        num_stages=3,
        stage_loss_weights=[1.0, 0.6, 0.3],
        bbox_roi_extractor=dict(
            type='SingleRoIExtractor',
            roi_layer=dict(type='RoIAlign', output_size=7),
            featmap_strides=[4, 8, 16],
            out_channels=width,
        ),
        bbox_head=[
            dict(type='Shared2FCBBoxHead', num_classes=3, in_channels=width, fc_out_channels=32),
            dict(type='Shared2FCBBoxHead', num_classes=3, in_channels=width, fc_out_channels=32),
            dict(type='Shared2FCBBoxHead', num_classes=3, in_channels=width, fc_out_channels=32),
        ],
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.6, neg_iou_thr=0.3),
            sampler=dict(type='RandomSampler', num=32, pos_fraction=0.5, add_gt_as_proposals=False),
            allowed_border=-1,
            pos_weight=-1,
        ),
        rpn_proposal=dict(nms_pre=64, max_per_img=16, min_bbox_size=0, nms=dict(type='nms', iou_threshold=0.7)),
        rcnn=[
            dict(
                assigner=dict(type='MaxIoUAssigner', pos_iou_thr=overlap, neg_iou_thr=overlap),
                sampler=dict(type='RandomSampler', num=16, pos_fraction=0.5),
                pos_weight=-1,
            )
            for overlap in (0.4, 0.55, 0.7)
        ],
    ),
    test_cfg=dict(
        rpn=dict(nms_pre=64, max_per_img=16, min_bbox_size=0, nms=dict(type='nms', iou_threshold=0.7)),
        rcnn=dict(score_thr=0.01, max_per_img=10, nms=dict(type='nms', iou_threshold=0.5)),
    ),
)

train_dataloader = dict(
    batch_size=2,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='CocoDataset',
        data_root=data_root,
        metainfo=metainfo,
        ann_file='train.json',
        data_prefix=dict(img='images/'),
        pipeline=[
            dict(type='LoadImageFromFile'),
            dict(type='LoadAnnotations', with_bbox=True),
            dict(type='Resize', scale=(64, 64), keep_ratio=True),
            dict(type='RandomFlip', prob=0.5),
            dict(type='PackDetInputs'),
        ],
    ),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='CocoDataset',
        data_root=data_root,
        metainfo=metainfo,
        ann_file='val.json',
        data_prefix=dict(img='images/'),
        test_mode=True,
        pipeline=[
            dict(type='LoadImageFromFile'),
            dict(type='Resize', scale=(64, 64), keep_ratio=True),
            dict(type='LoadAnnotations', with_bbox=True),
            dict(type='PackDetInputs'),
        ],
    ),
)
val_evaluator = dict(type='CocoMetric', ann_file=data_root + 'val.json', metric='bbox')

optim_wrapper = dict(type='OptimWrapper', optimizer=dict(type='AdamW', lr=0.001))
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=2)
val_cfg = dict(type='ValLoop')

find_unused_parameters = True  # On several GPUs, since nothing reads the last stage of the backbone.
