"""The part of a classifier that scores the classes, and the parts that repeat its count."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator, NamedTuple, Sequence

from ...config.node import Node
from ...model.job import Gap, Head, Job, Task
from ..datasets import project_computes

STOCK_HEADS = ("ClsHead", "MultiLabelClsHead")
SCORING_BACKBONES = ("VGG", "AlexNet", "LeNet5", "InceptionV3")
WRAPPER_COUNTS = {"TimmClassifier": "num_classes", "HuggingFaceClassifier": "num_labels"}
LOSS_METHODS = ("loss", "_get_loss", "forward_train")
LABEL_PAST_HEAD = "training stops at the first such label, on a GPU with a device-side assert"
TARGETS_DIFFER = "the loss raises on the first batch, since the targets and the scores differ in width"


class _Scorer(NamedTuple):
    loss_owner: Node
    count_owner: Node
    classes: Node


def task_of(job: Job) -> Task:
    """A self-supervised or multimodal model has no classes."""
    return "classification" if _scorer(job.config["model"]) else "other"


def find_heads(job: Job) -> Iterator[Head | Gap]:
    """The part that scores the classes, if the model has one."""
    model = job.config["model"]
    scorer = _scorer(model)
    if scorer is None:
        return
    owner, node, count = scorer
    is_checked = any(hook.is_a("ClassNumCheckHook") for hook in job.config["custom_hooks"].each())
    head = Head(node, count, when_different="ClassNumCheckHook stops the job" if is_checked else None)
    if doubt := _doubt(model, owner):
        yield replace(head, when_smaller=None)
        yield Gap("the range of the labels", doubt)
    elif job.split("train"):
        yield replace(head, when_smaller=LABEL_PAST_HEAD, channels=count.get(int), class_weights=_weights(owner))
    else:
        yield replace(head, when_smaller=LABEL_PAST_HEAD)


def link_heads(job: Job, heads: Sequence[Head]) -> Iterator[Head]:
    """The heads, and then the parts that repeat the scorer's count in training."""
    yield from heads
    model = job.config["model"]
    scorer = _scorer(model)
    if scorer is None or _doubt(model, scorer.loss_owner) or not job.split("train"):
        return
    for copy in _copies(job, model, scorer.loss_owner):
        yield Head(copy, copy["num_classes"], copy_of=heads[0], when_different=TARGETS_DIFFER)


def _scorer(model: Node) -> _Scorer | None:
    """The parts that hold the loss and the class count; None if the model scores no classes."""
    for wrapper, key in WRAPPER_COUNTS.items():
        if model.is_a(wrapper):
            return _Scorer(model, model, model[key])
    head, backbone = model["head"], model["backbone"]
    if not model.is_a("ImageClassifier", "ImageToImageRetriever"):
        return None
    if not head.is_a(*STOCK_HEADS) and not head["num_classes"].written:
        return None
    if head.type in STOCK_HEADS and backbone.is_a(*SCORING_BACKBONES) and not model["neck"].value:
        has_classifier = (backbone["num_classes"].get(int) or 0) > 0
        return _Scorer(head, backbone, backbone["num_classes"]) if has_classifier else None
    return _Scorer(head, head, head["num_classes"])


def _doubt(model: Node, owner: Node) -> str | None:
    """Why the count may not be the number of labels that the loss takes, if it may not."""
    for part in model, owner:
        if not _leaves_the_loss(part):
            return f"{part.type} has a loss of its own"
    if project_computes(owner, "num_classes"):
        return f"{owner.type} works out its own number of outputs"
    loss = owner["loss"]
    if loss.type and not (loss.definition and loss.definition.package in ("mmpretrain", "mmcls")):
        return f"{loss.type} may take other labels than the framework's losses"
    return None


def _leaves_the_loss(node: Node) -> bool:
    """Whether the class is known, and leaves the computing of the loss to the framework."""
    definition = node.definition
    if definition is None:
        return False
    owners = [definition.owner(method) for method in LOSS_METHODS]
    return definition.is_upstream or (any(owners) and all(owner.is_upstream for owner in owners if owner))


def _weights(owner: Node) -> tuple[Node, ...]:
    """The lists with an entry for each class. A single `pos_weight` serves them all."""
    loss = owner["loss"]
    weights = [loss["class_weight"]]
    if loss["use_sigmoid"] and len(list(loss["pos_weight"])) > 1:
        weights.append(loss["pos_weight"])
    if owner.is_a("ArcFaceClsHead"):
        weights.append(owner["margins"])
    return tuple(weights)


def _copies(job: Job, model: Node, owner: Node) -> Iterator[Node]:
    if owner["loss"].is_a("LabelSmoothLoss", "SeesawLoss"):
        yield owner["loss"]
    if job.framework.era == 3:
        yield from _one_hot_preprocessor(job, model)
    elif not any(dataset.node.is_a("MultiLabelDataset") for dataset in job.datasets):  # Their labels are one-hot.
        yield from (augment for augment in model["train_cfg"]["augments"].each() if augment["prob"].value != 0)


def skips_unlabelled(job: Job) -> bool:
    """Whether the class numbers go straight to torch's cross-entropy, which passes over the label -100."""
    head = job.config["model"]["head"]
    loss = head["loss"]
    is_plain = loss.is_a("CrossEntropyLoss") and not loss["use_soft"] and not loss["use_sigmoid"]
    return is_plain and len(job.heads) == 1 and head.is_a("ClsHead") and not head.is_a("ArcFaceClsHead")


def _one_hot_preprocessor(job: Job, model: Node) -> Iterator[Node]:
    """Its count is unused without one-hot labels."""
    preprocessor = job.preprocessor
    given = preprocessor["batch_augments"]
    augments = given if given.written else model["train_cfg"]
    if preprocessor.type in (None, "ClsDataPreprocessor") and (augments["augments"] or preprocessor["to_onehot"]):
        yield preprocessor
