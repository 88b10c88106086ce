"""The data conventions of each generation, and of annotations that are checked without a framework."""

from dataclasses import replace

from ...model.conventions.data import DataConventions, Wrappers

NO_FRAMEWORK = DataConventions()
_BOTH = DataConventions(
    image_loaders=("LoadImageFromFile",),
    annotation_loaders=("LoadAnnotations",),
    wrappers=Wrappers(balancing=("ClassBalancedDataset",), may_hide_classes=("ConcatDataset", "RepeatDataset")),
)
MMENGINE = replace(_BOTH, checkpoint_keys=("load_from",), refuses_empty_dataset=True, prediction_writers=("Dump",))
MMCV = replace(_BOTH, checkpoint_keys=("resume_from", "load_from"), implies_test_mode=True, dataset_scores_itself=True)
