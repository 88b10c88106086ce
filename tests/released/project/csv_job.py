_base_ = "sample_configs/voc_retinanet.py"
custom_imports = dict(imports=["csv_dataset"])

csv = dict(type="CsvDataset", data_root="", data_prefix=dict(_delete_=True, img="sample_configs/data/coco/images"))
train_dataloader = dict(dataset=dict(ann_file="train.csv", **csv))
val_dataloader = dict(dataset=dict(ann_file="val.csv", **csv))
