_base_ = "sample_configs/voc_retinanet.py"
max_epoch = 3
total_epochs = 3
model = dict(bbox_head=dict(num_classes=20))
