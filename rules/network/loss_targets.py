"""The form of a classifier's targets, against what its loss and metrics take."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import ClassLosses, Job, Node, Problem, listing, rule

from ..labels.multi_label import several_labels
from ..shared.classifiers import batch_augments, has_plain_labels, one_hot_makers, outputs, stock_head

FIRST_BATCH = "the loss raises on the first batch"


@rule("loss-target-mismatch", follows=["num-classes-mismatch", "label-out-of-range", "label-count-mismatch"])
def loss_target_mismatch(job: Job) -> Iterator[Problem]:
    """A classifier's loss needs class numbers and gets vectors, or the reverse, or can't learn from this head.

    ## Why it matters

    Mixup, CutMix and `to_onehot` turn labels into vectors. `use_soft` and `use_sigmoid` need those, while `SeesawLoss`
    and `cal_acc` can't take them. Most such pairs raise on the first batch. A softmax over one output never does: its
    loss is always 0.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(head=dict(loss=dict(use_sigmoid=True)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(head=dict(loss=dict(use_sigmoid=True)))
    data_preprocessor = dict(to_onehot=True, num_classes=3)
    ```
    """
    head, split, kinds = stock_head(job), job.split("train"), job.framework.description.network.class_losses
    if head is None or split is None or kinds is None:
        return
    loss, is_multi_label = head["loss"], head.is_a(*kinds.multi_label_heads)
    if _uses_softmax(kinds, loss) and outputs(job) == 1:
        yield Problem(
            "error",
            "num_classes=1 leaves the softmax nothing to choose between",
            at=job.heads[0].count,
            otherwise="the loss is always 0, and every image gets label 0",
            help="a binary classifier has two classes: set num_classes=2",
            about=[job.heads[0].node],
            silent=True,
        )
    elif _uses_softmax(kinds, loss) and is_multi_label and any(several_labels(job, data) for data in split.datasets):
        yield Problem(
            "warning",
            f"{head.type} predicts through a sigmoid, but its {loss.type} trains through a softmax",
            at=loss,
            otherwise="the classes compete in training, and the scores mean nothing against a threshold",
            help="set use_sigmoid=True in the loss",
        )
    preprocessor = job.preprocessor
    if not all(map(has_plain_labels, split.datasets)) or (preprocessor.type and not preprocessor.is_upstream):
        return
    if one_hot_makers(job):
        yield from _with_vectors(job, kinds, head)
    elif is_multi_label and kinds.multi_label_heads_encode:
        return
    elif is_multi_label and loss.is_a(*kinds.entropy) and loss["use_sigmoid"]:
        yield Problem(
            "error",
            f"{head.type} needs a vector for each image, but {split.datasets[0].node.type} gives class numbers",
            at=head["type"],
            otherwise=FIRST_BATCH,
            help="use a single-label head such as LinearClsHead, or a dataset derived from MultiLabelDataset",
        )
    else:
        yield from _with_numbers(kinds, loss)


def _uses_softmax(kinds: ClassLosses, loss: Node) -> bool:
    is_smoothed = loss.is_a(*kinds.smoothing) and loss["mode"].value != "multi_label"
    return loss.is_upstream and (is_smoothed or loss.is_a(*kinds.entropy)) and not loss["use_sigmoid"]


def _with_numbers(kinds: ClassLosses, loss: Node) -> Iterator[Problem]:
    if not loss.is_upstream or not loss.is_a(*kinds.entropy):
        return
    for key in ("use_sigmoid", "use_soft"):
        if loss[key]:
            yield Problem(
                "error",
                f"{key}=True needs a vector for each image, but the dataset gives class numbers",
                at=loss[key],
                otherwise=FIRST_BATCH + (", or multiplies the scores by the labels" if key == "use_soft" else ""),
                help=f"set {key}=False, or {kinds.one_hot_advice}",
            )


def _with_vectors(job: Job, kinds: ClassLosses, head: Node) -> Iterator[Problem]:
    loss, augments = head["loss"], batch_augments(job)["augments"].each()
    cause = listing([str(augment.type) for augment in augments]) or "to_onehot"
    is_single_label = head.is_a(*kinds.single_label_heads)
    if is_single_label and head["cal_acc"] and not head.is_a(*kinds.without_accuracy):
        summary = f"cal_acc=True needs class numbers, but labels become vectors under {cause}"
        yield Problem(
            "error", summary, at=head["cal_acc"], otherwise="the first batch raises", help="set cal_acc=False"
        )
    if loss.is_upstream and loss.is_a(*kinds.numbers_only):
        summary = f"{loss.type} needs class numbers, but labels become vectors under {cause}"
        yield Problem("error", summary, at=loss, otherwise=FIRST_BATCH, help=f"use another loss, or do without {cause}")
    is_plain = loss.is_upstream and loss.is_a(*kinds.entropy) and not loss["use_soft"] and not loss["use_sigmoid"]
    if is_plain and is_single_label and kinds.leaves_integers(augments):
        summary = f"{loss.type} without use_soft can't take the integer one-hot labels that come with {cause}"
        otherwise = 'the loss raises with "Expected floating point type for target"'
        yield Problem("error", summary, at=loss, otherwise=otherwise, help="set use_soft=True")
