"""The form of a classifier's targets, against what its loss and metrics take."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Job, Node, Problem, listing, rule

from ..common import preprocessor_of
from ..labels.multi_label import several_labels
from ..shared.classifiers import batch_augments, has_plain_labels, one_hot_makers, outputs, stock_head

FIRST_BATCH = "the loss raises on the first batch"


def _uses_softmax(loss: Node) -> bool:
    is_smoothed = loss.is_a("LabelSmoothLoss") and loss["mode"].value != "multi_label"
    return loss.is_stock and (is_smoothed or loss.is_a("CrossEntropyLoss")) and not loss["use_sigmoid"]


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
    head, split = stock_head(job), job.split("train")
    if head is None or split is None:
        return
    loss, is_multi_label = head["loss"], head.is_a("MultiLabelClsHead")
    if _uses_softmax(loss) and outputs(job) == 1:
        yield Problem(
            "error",
            "num_classes=1 leaves the softmax nothing to choose between",
            job.heads[0].count,
            otherwise="the loss is always 0, and every image gets label 0",
            help="a binary classifier has two classes: set num_classes=2",
            about=[job.heads[0].node],
        )
    elif _uses_softmax(loss) and is_multi_label and any(several_labels(job, data) for data in split.datasets):
        yield Problem(
            "warning",
            f"{head.type} predicts through a sigmoid, but its {loss.type} trains through a softmax",
            loss,
            otherwise="the classes compete in training, and the scores mean nothing against a threshold",
            help="set use_sigmoid=True in the loss",
        )
    preprocessor = preprocessor_of(job)
    if not all(map(has_plain_labels, split.datasets)) or (preprocessor.type and not preprocessor.is_stock):
        return
    if one_hot_makers(job):
        yield from _with_vectors(job, head, loss)
    elif is_multi_label and job.framework.era < 3 and loss.is_a("CrossEntropyLoss") and loss["use_sigmoid"]:
        yield Problem(
            "error",
            f"{head.type} needs a vector for each image, but {split.datasets[0].node.type} gives class numbers",
            head["type"],
            otherwise=FIRST_BATCH,
            help="use a single-label head such as LinearClsHead, or a dataset derived from MultiLabelDataset",
        )
    elif not (is_multi_label and job.framework.era == 3):
        yield from _with_numbers(job, loss)


def _with_numbers(job: Job, loss: Node) -> Iterator[Problem]:
    remedy = (
        "give data_preprocessor to_onehot=True and num_classes" if job.framework.era == 3 else "add a batch augment"
    )
    for key in ("use_sigmoid", "use_soft") if loss.is_stock and loss.is_a("CrossEntropyLoss") else ():
        if loss[key]:
            yield Problem(
                "error",
                f"{key}=True needs a vector for each image, but the dataset gives class numbers",
                loss[key],
                otherwise=FIRST_BATCH + (", or multiplies the scores by the labels" if key == "use_soft" else ""),
                help=f"set {key}=False, or {remedy}",
            )


def _with_vectors(job: Job, head: Node, loss: Node) -> Iterator[Problem]:
    augments = batch_augments(job)["augments"].each()
    cause = listing([str(augment.type) for augment in augments]) or "to_onehot"
    if head.is_a("ClsHead") and head["cal_acc"] and not head.is_a("ArcFaceClsHead"):
        summary = f"cal_acc=True needs class numbers, but labels become vectors under {cause}"
        yield Problem("error", summary, head["cal_acc"], (), "the first batch raises", "set cal_acc=False")
    if loss.is_stock and loss.is_a("SeesawLoss"):
        summary = f"SeesawLoss needs class numbers, but labels become vectors under {cause}"
        yield Problem("error", summary, loss, (), FIRST_BATCH, f"use another loss, or do without {cause}")
    is_plain = loss.is_stock and loss.is_a("CrossEntropyLoss") and not loss["use_soft"] and not loss["use_sigmoid"]
    if is_plain and head.is_a("ClsHead") and _leaves_integers(job, augments):
        summary = f"CrossEntropyLoss without use_soft can't take the integer one-hot labels that come with {cause}"
        otherwise = 'the loss raises with "Expected floating point type for target"'
        yield Problem("error", summary, loss, (), otherwise, "set use_soft=True")


def _leaves_integers(job: Job, augments: list[Node]) -> bool:
    """Mixing makes floats. mmcls fills what the probabilities leave with `Identity`, which doesn't mix."""
    if job.framework.era == 3:
        return not augments
    shares = [augment["prob"].get(float) for augment in augments if augment.type != "Identity"]
    return None not in shares and sum(filter(None, shares)) < 1
