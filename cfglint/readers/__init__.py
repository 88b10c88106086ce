"""A reader for each format: files in, facts out. Nothing here knows a framework."""

# For the `reader` of each class in model/sources.py, the module whose `read(source, scanner)` returns its `Facts`.
READERS = {
    "box_list": "lists.box_list",
    "class_folders": "class_folders",
    "coco": "coco.reader",
    "coco_panoptic": "coco.panoptic",
    "cvat": "cvat",
    "data_list": "data_list",
    "dota": "dota",
    "label_list": "lists.label_list",
    "labelme": "labelme",
    "masks": "masks.reader",
    "plugged": "plugged",
    "voc": "voc.reader",
    "yolo": "yolo.reader",
}
