from __future__ import annotations

from typing import Iterator

from cfglint.plugin import BatchAugments, Fix, Job, Node, Problem, count, quoted, rule

from ..common import AGAINST_A_COUNT
from ..shared.classifiers import batch_augments, classifier_head, has_plain_labels, has_scores, one_hot_makers, outputs
from .pipelines import conventions_of


@rule("batch-augment-invalid", contested_by=AGAINST_A_COUNT)
def batch_augment_invalid(job: Job) -> Iterator[Problem]:
    """Mixup, CutMix or `to_onehot` lacks the class count, is under the wrong key, or has unfit probabilities.

    ## Why it matters

    mmpretrain makes the one-hot labels in its data preprocessor, which doesn't ask the head how many classes there
    are. The top-level `data_preprocessor` is used only by a model that has none of its own.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(train_cfg=dict(augments=dict(type='Mixup', alpha=0.2)))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/classifier.py'
    model = dict(train_cfg=dict(augments=dict(type='Mixup', alpha=0.2)))
    data_preprocessor = dict(num_classes=3)
    ```
    """
    form = conventions_of(job).batch_augments
    if form is None or not classifier_head(job) or job.split("train") is None:
        return
    yield from _other_keys(job, form)
    makers = one_hot_makers(job)
    if not makers:
        return
    if conventions_of(job).has_preprocessor:
        yield from _class_count(job, makers[0]["num_classes"])
    yield from _probabilities(form, batch_augments(job))
    yield from _whole_numbers(form, batch_augments(job))


def _other_keys(job: Job, form: BatchAugments) -> Iterator[Problem]:
    """Early releases of mmcls read `mixup` and `cutmix` from `train_cfg`."""
    model, preprocessor, inputs = job.config["model"], job.preprocessor, conventions_of(job).inputs
    given, definition = model["train_cfg"], model.definition
    if definition is None or not model.is_upstream or not model.is_a(*inputs.plain_models) or not given.get(dict):
        return
    if preprocessor["batch_augments"].written or preprocessor.type not in (None, *inputs.plain_preprocessors):
        return
    name = next((name for name in given.value if name not in form.keys and not definition.mentions(name)), None)
    if name is not None:
        is_ignored = form.ignores_other_keys
        yield Problem(
            "warning" if is_ignored else "error",
            f"{given.key} takes only {quoted(form.keys)}, not {name!r}",
            at=given[name],
            otherwise="it is ignored, and training runs without it" if is_ignored else "building the model raises",
            help=f"list the batch augments as augments=[dict(type='{form.example}', ...)]",
        )


def _class_count(job: Job, key: Node) -> Iterator[Problem]:
    numbered = [labels for data, _, labels in job.labelled() if labels.exact and not has_scores(data)]
    trained = [dataset for dataset in job.datasets if dataset.split == "train"]
    needs_count = any(map(has_plain_labels, trained)) or any(labels.counts() for labels in numbered)
    if key.value is None and needs_count:
        yield Problem(
            "error",
            f"the labels are to be made one-hot, but {key.key} is not set",
            at=key,
            otherwise='the first batch raises with "Cannot generate one-hot format labels"',
            help=f"set {key.key}={outputs(job) or 'N'}",
            fix=Fix({key.path: outputs(job)}, safe=True) if outputs(job) else None,
        )


def _probabilities(form: BatchAugments, holder: Node) -> Iterator[Problem]:
    augments = holder["augments"].each()
    if form.shares_key is None:
        key, shares = holder["augments"], [augment["prob"].value for augment in augments]
    else:
        key = holder[form.shares_key]
        shares = list(key.value) if isinstance(key.value, (list, tuple)) else [key.value]
    if not augments or not all(isinstance(share, (int, float)) for share in shares):
        return
    if any(augment.type == "Identity" for augment in augments):  # mmcls then leaves nothing to fill.
        adds_up, advice = sum(shares) == 1, "make them add up to 1, or take Identity out"
    else:
        adds_up = sum(shares) <= 1
        advice = "give one for each augment, with a sum of at most 1: each batch gets one augment or none"
    if len(shares) != len(augments) or not adds_up:
        summary = f"the probabilities {shares} don't fit {count(len(augments), 'batch augment')}"
        yield Problem("error", summary, at=key, otherwise="building the model raises", help=advice)


def _whole_numbers(form: BatchAugments, holder: Node) -> Iterator[Problem]:
    mixers = [augment for augment in holder["augments"].each() if augment.is_upstream and augment.is_a(*form.mixers)]
    for key in (mixer[name] for mixer in mixers for name in form.float_arguments):
        if key.written and key.get(int) is not None:
            yield Problem(
                "error",
                f"{key.key} must be a float, not {key.value}",
                at=key,
                otherwise="building the model raises",
                help=f"write {key.value}.0",
                fix=Fix({key.path: float(key.value)}, safe=True),
            )
