"""YOLO labels, as Ultralytics, Darknet and the labelling tools lay them out."""
