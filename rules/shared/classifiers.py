"""What several rules ask about a classifier."""

from __future__ import annotations

from cfglint.plugin import Dataset, Head, Job, Node, scorers_of


def classifier_head(job: Job) -> Head | None:
    """The part of a classifier that holds its count; None for any other model."""
    return job.heads[0] if job.task == "classification" and job.heads else None


def outputs(job: Job) -> int | None:
    """How many classes a classifier scores, if that is known."""
    head = classifier_head(job)
    return head.count.get(int) if head else None


def stock_head(job: Job) -> Node | None:
    """The part that holds the loss, if it uses the loss as the framework's own heads do."""
    head, model = classifier_head(job), job.config["model"]
    if head is None or head.when_smaller is None:
        return None
    return model if head.node == model else model["head"]


def one_hot_makers(job: Job) -> list[Node]:
    """The preprocessor or the batch augments that turn training labels into vectors."""
    return [head.node for head in job.heads if head.copy_of and head.node.path[-1] != "loss"]


def batch_augments(job: Job) -> Node:
    """The dict that holds `augments`."""
    own = (maker["batch_augments"] for maker in one_hot_makers(job))
    return next((given for given in own if given.written), job.config["model"]["train_cfg"])


def indexes_by_label(job: Job, dataset: Dataset) -> bool:
    """Whether evaluation makes one-hot vectors of this dataset's labels, which raises for one out of range."""
    if any(maker.path[-1] == "data_preprocessor" for maker in one_hot_makers(job)):
        return True
    scorers = [one for one in scorers_of(job) if one.split.name == dataset.split and one.has_stock_settings]
    return any(one.metric.makes_one_hot(one.settings) for one in scorers)


def reads(dataset: Dataset, *readers: str) -> bool:
    """Whether one of these readers reads the dataset's files."""
    return dataset.reader in readers


def has_plain_labels(dataset: Dataset) -> bool:
    """Whether each sample has one class number, and no scores."""
    parts = [dataset.node, *dataset.wrappers, *dataset.pipeline]
    is_unchanged = dataset.labels.exact if dataset.labels else all(part.is_upstream for part in parts)
    return reads(dataset, "label_list", "class_folders") and is_unchanged


def has_scores(dataset: Dataset) -> bool:
    """Whether its file gives vectors under `gt_score`, which heads and multi-label metrics prefer to `gt_label`."""
    return dataset.facts is not None and dataset.facts.score_width is not None and bool(dataset.facts.score_width.any())


def key_of(dataset: Dataset) -> Node:
    """The key that names its list or folder, or the class that gave its records."""
    if dataset.records:
        return dataset.node["type"]
    return dataset.node if dataset.source_node is None else dataset.source_node
