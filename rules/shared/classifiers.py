"""What several rules ask about a classifier."""

from __future__ import annotations

from cfglint.plugin import Dataset, Head, Job, Node

LOSSES_WITH_A_COUNT = ("LabelSmoothLoss", "SeesawLoss")
ONE_HOT_METRICS = ("SingleLabelMetric", "MultiLabelMetric", "AveragePrecision")


def scorer(job: Job) -> Head | None:
    """The part of a classifier that holds its count."""
    return job.heads[0] if job.task == "classification" and job.heads else None


def outputs(job: Job) -> int | None:
    head = scorer(job)
    return head.count.get(int) if head else None


def stock_head(job: Job) -> Node | None:
    """The part that holds the loss, if it uses the loss as the framework's own heads do."""
    head, model = scorer(job), job.config["model"]
    if head is None or head.when_smaller is None:
        return None
    return model if head.node == model else model["head"]


def one_hot_makers(job: Job) -> list[Node]:
    """The preprocessor or the batch augments that turn training labels into vectors."""
    return [head.node for head in job.heads if head.copy_of and not head.node.is_a(*LOSSES_WITH_A_COUNT)]


def batch_augments(job: Job) -> Node:
    """The dict that holds `augments`."""
    own = (maker["batch_augments"] for maker in one_hot_makers(job) if job.framework.era == 3)
    return next((given for given in own if given.written), job.config["model"]["train_cfg"])


def old_scorer(job: Job) -> str | None:
    """In mmcls, the stock dataset class whose `evaluate` scores the validation split."""
    split = job.split("val")
    definition = split.datasets[0].node.definition if split and job.framework.era < 3 else None
    owner = definition.owner("evaluate") if definition else None
    return owner.name if owner and owner.is_stock else None


def indexes_by_label(job: Job, dataset: Dataset) -> bool:
    """Whether evaluation makes one-hot vectors of this dataset's labels, which raises for one out of range."""
    metrics = [evaluator.node for evaluator in job.evaluators if evaluator.split == dataset.split]
    if job.framework.era == 3:
        return bool(one_hot_makers(job)) or any(metric.is_stock and metric.is_a(*ONE_HOT_METRICS) for metric in metrics)
    asked = {name.value for metric in metrics for name in [metric["metric"], *metric["metric"]] if name.get(str)}
    return old_scorer(job) == "BaseDataset" and bool(asked & {"precision", "recall", "f1_score"})


def reads(dataset: Dataset, *readers: str) -> bool:
    return dataset.source is not None and dataset.source.reader in readers


def has_plain_labels(dataset: Dataset) -> bool:
    """Whether each sample has one class number, and no scores."""
    parts = [dataset.node, *dataset.wrappers, *dataset.pipeline]
    is_unchanged = dataset.labels.exact if dataset.labels else all(part.is_stock for part in parts)
    return reads(dataset, "label_list", "class_folders") and is_unchanged


def has_scores(dataset: Dataset) -> bool:
    """Whether its file gives vectors under `gt_score`, which heads and multi-label metrics prefer to `gt_label`."""
    return dataset.facts is not None and dataset.facts.score_width is not None and bool(dataset.facts.score_width.any())


def key_of(dataset: Dataset) -> Node:
    """The key that names its list or folder."""
    return dataset.node if dataset.source_node is None else dataset.source_node
