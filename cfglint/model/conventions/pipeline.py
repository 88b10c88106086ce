"""What a framework's transforms need and do, and what its models and metrics need from a pipeline."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Callable, Iterable, Mapping, NamedTuple, Optional

from ..effect import Effect, Role
from ..objects import Zoom

if TYPE_CHECKING:
    from ...config.node import Node
    from ..job import Dataset

Declaration = Callable[["Node"], Effect]
ZoomDeclaration = Callable[["Node"], Optional[Zoom]]


class Switch(NamedTuple):
    """A hook that changes the training pipeline before training ends.

    Attributes:
        pipeline: the key that must hold the new pipeline; None if the hook takes none.
        wrapper: the class that the outermost training dataset must have; None if any will do.
    """

    hook: Node
    pipeline: Node | None = None
    wrapper: str | None = None


class Target(NamedTuple):
    """One kind of annotation that a pipeline can load.

    Attributes:
        noun: its name in a finding.
        key: where the sample holds it.
        switch: the loader's argument that turns it on.
        heads, other_heads: the classes of head that learn from it, and their subclasses that don't.
        metrics: the metrics that take it from the sample.
        folder_loaders: the loaders that read it from the dataset's folder of masks.
    """

    noun: str
    key: str
    switch: str
    heads: tuple[str, ...]
    other_heads: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    folder_loaders: tuple[str, ...] = ()


class BoxFault(NamedTuple):
    """A step that takes upright boxes, where its dataset's are rotated.

    Attributes:
        key: the step's setting that is at fault.
        remedy: the value that the key should have.
    """

    key: Node
    remedy: str


class Collate(NamedTuple):
    """The `collate_fn` whose batches a class of data preprocessor takes in training.

    Attributes:
        flag: an argument of the function that must be True.
        stacks: whether it stacks the images without padding them, and takes masks only as tensors.
    """

    preprocessor: str
    function: str
    flag: str | None = None
    stacks: bool = False


@dataclass(frozen=True)
class ModelInputs:
    """What the stock models and metrics need of the samples that they get.

    Attributes:
        plain_models: the classes that hand the image to their backbone as it is.
        plain_preprocessors: the data preprocessors that change its channels only by `mean` and `std`.
        padding_preprocessor: the one that pads batches to its `size` or `size_divisor`.
        rgb_backbones: those that take three channels, whatever their arguments say.
        halving_backbones: those that assert that they can halve the image at every stage.
        doubling_necks: those that double a coarse feature map and join it to the next finer one.
        meta_keys: for a head or a metric, the meta keys that it reads.
        proposal_heads: those that leave their boxes in the resized image.
        unpadding_heads: those that take a letterbox's padding off their boxes.
        edge_heads: those that learn from an edge map.
        label_tolerant_heads: those that may be given the label at test time.
        box_only_models: those whose `forward_train` takes no masks.
        instance_metrics: those that need the sample's `instances` if they have no file of annotations.
        collates: for each class of data preprocessor, the most specific first.
    """

    plain_models: tuple[str, ...] = ()
    plain_preprocessors: tuple[str, ...] = ()
    padding_preprocessor: str | None = None
    rgb_backbones: tuple[str, ...] = ()
    halving_backbones: tuple[str, ...] = ()
    doubling_necks: tuple[str, ...] = ()
    meta_keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    proposal_heads: tuple[str, ...] = ()
    unpadding_heads: tuple[str, ...] = ()
    edge_heads: tuple[str, ...] = ()
    label_tolerant_heads: tuple[str, ...] = ()
    box_only_models: tuple[str, ...] = ()
    instance_metrics: tuple[str, ...] = ()
    collates: tuple[Collate, ...] = ()


@dataclass(frozen=True)
class BatchAugments:
    """How a classifier is given Mixup and CutMix.

    Attributes:
        keys: those that the model's `train_cfg` takes.
        ignores_other_keys: False if any other key raises.
        example: the class to suggest.
        mixers: the classes that check their arguments, and `float_arguments` those that must be floats.
        shares_key: the key beside `augments` that lists their probabilities; None if each has its own `prob`.
    """

    keys: tuple[str, ...]
    ignores_other_keys: bool
    example: str
    mixers: tuple[str, ...]
    float_arguments: tuple[str, ...]
    shares_key: str | None = None


@dataclass(frozen=True)
class PipelineConventions:
    """
    Attributes:
        transforms: returns the `Effect` of a stock transform, by its class: "Resize", or "mmdet.Mosaic".
        zooms: returns what a stock transform or batch augment, or one derived from it, does to the size of objects;
            None if that can't be told. It is needed only where that doesn't follow from the `Effect`.
        may_relabel: returns whether a transform that no plugin describes may change the labels.
        preprocessing: returns the `Effect` of a data preprocessor, in training or else in evaluation.
        switches: returns the hooks that change the training pipeline, given the config.
        path_datasets: the stock datasets that give their pipeline only the path of an image.
        is_required: False if a dataset can load images without a pipeline.
        packer: the step that must end a pipeline.
        test_wrapper: the step that an evaluation pipeline must hold; None if it needs none.
        undone: the roles of the steps that a segmenter undoes in its prediction.
        undoes_only_last_resize: whether a detector is scored on any pipeline, of which it undoes nothing else.
        has_preprocessor: whether the model has a data preprocessor, which normalizes and stacks the images.
        fill_argument: the argument that gives any transform's `Effect.fill`, unless its declaration does.
        mask_key: where a sample holds its segmentation mask.
        mask_folder: the path, within a dataset's dict, of the key that names the folder of those masks.
        listing_method: the method by which `path_datasets` pair images with the masks in that folder.
        reads_top_level_test_cfg: whether a model without a `test_cfg` gets the config's.
        packs_every_target: whether annotations that no head learns from are packed, and so must fit each other.
        suppliers: for a meta key, the step that sets it.
        targets: what a detector's pipeline can load.
        box_faults: returns the steps of a dataset that can't take its rotated boxes.
        inputs, batch_augments: see their classes. The latter is None if the framework has none.
    """

    transforms: Mapping[str, Declaration] = field(default_factory=dict)
    zooms: Mapping[str, ZoomDeclaration] = field(default_factory=dict)
    may_relabel: Callable[[Node], bool] = lambda step: not step.is_upstream
    preprocessing: Callable[[Node, bool], Effect] = lambda preprocessor, is_training: Effect()
    switches: Callable[[Node], Iterable[Switch]] = lambda config: ()
    path_datasets: tuple[str, ...] = ()
    is_required: bool = True
    packer: str | None = None
    test_wrapper: str | None = None
    undone: tuple[Role, ...] = ()
    undoes_only_last_resize: bool = False
    has_preprocessor: bool = False
    fill_argument: str | None = None
    mask_key: str | None = None
    mask_folder: tuple[str, ...] = ()
    listing_method: str = ""
    reads_top_level_test_cfg: bool = False
    packs_every_target: bool = False
    suppliers: Mapping[str, str] = field(default_factory=dict)
    targets: tuple[Target, ...] = ()
    box_faults: Callable[[Dataset], Iterable[BoxFault]] = lambda dataset: ()
    inputs: ModelInputs = ModelInputs()
    batch_augments: BatchAugments | None = None
