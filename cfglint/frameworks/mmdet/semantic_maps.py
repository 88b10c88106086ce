"""Where mmdet's loader looks for the semantic maps of a COCO dataset."""

from __future__ import annotations

from ...config.node import Node
from ...model.job import Dataset, Gap, Job
from ...model.planner import Files
from ...model.semantic_maps import SemanticMaps
from ..datasets import under_root


def with_semantic_maps(job: Job, dataset: Dataset, folder: Node, files: Files) -> Files:
    """Returns the files with the maps that the pipeline loads from this folder, or with a gap if those aren't known."""
    node, is_mmengine = dataset.node, job.framework.era == 3
    loader = next((step for step in dataset.pipeline if step.is_a("LoadAnnotations") and step["with_seg"]), None)
    if loader is None or loader.is_a("LoadPanopticAnnotations") or not folder.get(str) or node.definition is None:
        return files
    parser = node.definition.owner("parse_data_info" if is_mmengine else "_parse_ann_info")
    suffix = node["seg_map_suffix" if is_mmengine else "seg_suffix"].get(str)
    if not loader.is_stock or parser is None or parser.name != "CocoDataset" or suffix is None:
        gap = Gap(f"the semantic maps of {node.key}", "cfglint can't tell which files it loads")
        return files._replace(gaps=[*files.gaps, gap])
    maps = SemanticMaps(
        under_root(node, folder.value),
        folder,
        suffix,
        decoder=loader["imdecode_backend"].get(str) or "cv2",
        zero_becomes=loader["ignore_index"].get(int) if loader["reduce_zero_label"] else None,
    )
    return files._replace(semantic_maps=maps)
