"""The benchmark projects. Each maker writes one, and returns its numbers of images and of annotations."""

from . import boxes, classifiers, coco, masks

# A project's position is its seed, so new ones go at the end.
MAKERS = {
    "coco": coco.make_coco,
    "masks": masks.make_masks,
    "voc": boxes.make_voc,
    "list": classifiers.make_list,
    "classes": coco.make_classes,
    "panoptic": coco.make_panoptic,
    "yolo": boxes.make_yolo,
    "labelme": boxes.make_labelme,
    "cvat": boxes.make_cvat,
    "dota": boxes.make_dota,
    "box-list": boxes.make_box_list,
    "folders": classifiers.make_folders,
    "data-list": classifiers.make_data_list,
    "tiles": masks.make_tiles,
}
