from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, count, quoted, rule

from ..common import AGAINST_A_COUNT, preprocessor_of
from ..shared.classifiers import batch_augments, has_plain_labels, has_scores, one_hot_makers, outputs, scorer

MIXERS = ("Mixup", "BaseMixupLayer", "BaseCutMixLayer")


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
    makers, split = one_hot_makers(job) if scorer(job) else [], job.split("train")
    if scorer(job) and split:
        yield from _other_keys(job, job.config["model"])
    if not makers or split is None:
        return
    numbered = [labels for data, _, labels in job.labelled() if labels.exact and not has_scores(data)]
    needs_count = any(map(has_plain_labels, split.datasets)) or any(labels.counts() for labels in numbered)
    if job.framework.era == 3 and makers[0]["num_classes"].value is None and needs_count:
        key = makers[0]["num_classes"]
        yield Problem(
            "error",
            f"the labels are to be made one-hot, but {key.key} is not set",
            at=key,
            otherwise='the first batch raises with "Cannot generate one-hot format labels"',
            help=f"set {key.key}={outputs(job) or 'N'}",
            fix=Fix({key.path: outputs(job)}, safe=True) if outputs(job) else None,
        )
    yield from _arguments(job, batch_augments(job))


def _other_keys(job: Job, model: Node) -> Iterator[Problem]:
    """Early releases of mmcls read `mixup` and `cutmix` from `train_cfg`."""
    is_new, given = job.framework.era == 3, model["train_cfg"]
    is_read = not preprocessor_of(job)["batch_augments"].written and preprocessor_of(job).type in (
        None,
        "ClsDataPreprocessor",
    )
    if not (model.definition and model.is_stock and model.is_a("ImageClassifier") and given.get(dict) and is_read):
        return
    known = ("augments", "probs") if is_new else ("augments",)
    for name in [name for name in given.value if name not in known and not model.definition.mentions(name)][:1]:
        yield Problem(
            "error" if is_new else "warning",
            f"{given.key} takes only {quoted(known)}, not {name!r}",
            at=given[name],
            otherwise="building the model raises" if is_new else "it is ignored, and training runs without it",
            help=f"list the batch augments as augments=[dict(type='{'Mixup' if is_new else 'BatchMixup'}', ...)]",
        )


def _arguments(job: Job, holder: Node) -> Iterator[Problem]:
    augments = holder["augments"].each()
    key = holder["probs"] if job.framework.era == 3 else holder["augments"]
    given = key.value if job.framework.era == 3 else [augment["prob"].value for augment in augments]
    shares = list(given) if isinstance(given, (list, tuple)) else [given]
    are_numbers = all(isinstance(share, (int, float)) for share in shares)
    is_exact = any(augment.type == "Identity" for augment in augments)  # mmcls then leaves nothing to fill.
    if (
        augments
        and are_numbers
        and (len(shares) != len(augments) or (sum(shares) != 1 if is_exact else sum(shares) > 1))
    ):
        yield Problem(
            "error",
            f"the probabilities {shares} don't fit {count(len(augments), 'batch augment')}",
            at=key,
            otherwise="building the model raises",
            help="make them add up to 1, or take Identity out"
            if is_exact
            else "give one for each augment, with a sum of at most 1: each batch gets one augment or none",
        )
    mixers = [augment for augment in augments if augment.is_stock and augment.is_a(*MIXERS)]
    for key in (mixer[name] for mixer in mixers for name in ("alpha", "prob")):
        if key.written and key.get(int) is not None and (key.path[-1] == "alpha" or job.framework.era < 3):
            summary, fix = f"{key.key} must be a float, not {key.value}", Fix({key.path: float(key.value)}, safe=True)
            yield Problem("error", summary, key, (), "building the model raises", f"write {key.value}.0", fix=fix)
