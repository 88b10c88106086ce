"""The pipelines of a job, and what their steps do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator

from cfglint.plugin import Dataset, Job, Node

from ..common import split_word
from ..shared.detectors import as_list

RESIZES = ("Resize", "RandomResize", "RandomChoiceResize", "ResizeShortestEdge")
RANDOM_MOVES = (
    *("RandomFlip", "RandomCrop", "MinIoURandomCrop", "PPYOLOERandomCrop", "Expand", "RandomShift", "GeomTransform"),
    *("RandomAffine", "YOLOv5RandomAffine", "Mosaic", "MixUp", "CachedMixUp", "BaseMixImageTransform"),
)
KEEP_SIZE = (
    *("LoadAnnotations", "FilterAnnotations", "RemoveDataElement", "Polygon2Mask", "PackDetInputs", "RandomFlip"),
    *("PhotoMetricDistortion", "YOLOXHSVRandomAug", "YOLOv5HSVRandomAug", "PPYOLOERandomDistort"),
    *("YOLOv5CopyPaste", "YOLOv5MixUp"),
)
ALBU_KEEPS_SIZE = ("Blur", "MedianBlur", "ToGray", "CLAHE")


@dataclass
class Pipeline:
    """A dataset's steps, or those that a hook gives it late in training. `node` is the list in the config."""

    dataset: Dataset
    node: Node
    steps: tuple[Node, ...]
    name: str

    @property
    def is_training(self) -> bool:
        return self.dataset.split == "train"

    @property
    def is_stock(self) -> bool:
        """Whether every step is the framework's own and in sight, so that what they leave undone is known."""
        nodes = (*self.dataset.wrappers, self.dataset.node, *self.steps)
        return all(node.is_stock for node in nodes) and self.first("MultiBranch") is None

    @property
    def top_steps(self) -> list[Node]:
        """The steps that aren't nested in another, and so run for every sample."""
        return [step for step in self.steps if step.path[-2] in ("pipeline", self.node.path[-1])]

    @property
    def sizing_steps(self) -> list[Node]:
        """The top steps that may change the image's size, from the one that loads it."""
        return [step for step in self.top_steps if not _keeps_size(step)]

    def mask_loader(self, step: Node) -> Node | None:
        """The step whose masks are sure to reach this top step."""
        earlier = self.top_steps[: self.top_steps.index(step)]
        loader = next((other for other in earlier if other.is_a("LoadAnnotations") and other["with_mask"]), None)
        removers = [other for other in self.before(step) if other.is_a("RemoveDataElement")]
        return None if any("gt_masks" in as_list(other["keys"].value) for other in removers) else loader

    def first(self, *kinds: str) -> Node | None:
        return next((step for step in self.steps if step.is_a(*kinds)), None)

    def before(self, step: Node) -> list[Node]:
        """The steps that run before this one, apart from the `pre_transform`s that load other images."""
        return [other for other in self.steps[: self.steps.index(step)] if "pre_transform" not in other.path]


def _keeps_size(step: Node) -> bool:
    if step.is_a("Albu"):
        return all(inner.type in ALBU_KEEPS_SIZE for inner in step["transforms"])
    return step.is_a(*KEEP_SIZE)


def pipelines(job: Job) -> Iterator[Pipeline]:
    for dataset in job.datasets:
        if dataset.pipeline:
            yield Pipeline(dataset, dataset.node["pipeline"], dataset.pipeline, f"the {split_word(dataset)} pipeline")
    trained = [dataset for dataset in job.datasets if dataset.split == "train" and not dataset.wrappers]
    for hook in job.config["custom_hooks"].each() if trained else ():
        later = hook["switch_pipeline" if hook.is_a("PipelineSwitchHook") else "new_train_pipeline"]
        if hook.is_a("PipelineSwitchHook", "mmyolo.YOLOXModeSwitchHook") and later.each() and switches(job, hook):
            steps = tuple(step for step in later.walk() if step.type and not _is_in_albu(step))
            yield Pipeline(trained[0], later, steps, f"the pipeline of {hook.type}")


def switches(job: Job, hook: Node) -> bool:
    """False if training ends before the epoch that the hook waits for, as it does when a long schedule is cut short."""
    epochs = job.config["train_cfg" if job.framework.era == 3 else "runner"]["max_epochs"].get(int)
    if epochs is None or (job.framework.era == 3 and hook.is_a("mmdet.YOLOXModeSwitchHook")):
        return True
    return (hook["switch_epoch"].get(int) or hook["num_last_epochs"].get(int) or 0) < epochs


def _is_in_albu(node: Node) -> bool:
    parent = node.parent
    return parent is not None and ((parent.type or "").startswith("Albu") or _is_in_albu(parent))


def is_random_move(step: Node) -> bool:
    """Whether the step moves the objects in some images."""
    chance = step["flip_ratio"] if step["flip_ratio"].written else step["prob"]
    if step.is_a("RandomFlip"):  # It may have a chance for each direction.
        return bool(chance) and any(as_list(chance.value))
    return step.is_a(*RANDOM_MOVES) and chance.value != 0


def resizes(dataset: Dataset, step: Node) -> bool | None:
    """Whether a resizing step changes any of the dataset's images. None if that can't be told."""
    scale = step["scale"].value or step["img_scale"].value
    if (
        not step.is_a("Resize")
        or step["ratio_range"]
        or (isinstance(scale, list) and isinstance(scale[0], (list, tuple)))
    ):
        return True
    if scale is None and step["scale_factor"].written and step["scale_factor"]:
        return any(factor != 1 for factor in as_list(step["scale_factor"].value))
    sizes = dataset.facts.sizes if dataset.facts else None
    if sizes is None or not sizes.all() or not isinstance(scale, (list, tuple)) or len(scale) != 2:
        return None
    if not step["keep_ratio"] and not step.is_a("LetterResize"):
        return bool((sizes != scale).any())
    long, short = sizes.max(axis=1), sizes.min(axis=1)
    fits = (long <= max(scale)) & (short <= min(scale)) & ((long == max(scale)) | (short == min(scale)))
    return not fits.all()
