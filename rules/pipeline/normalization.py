"""How pixel values are scaled on their way to the model. It serves every task."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Job, Node, Problem, Trace, rule

from .pipelines import conventions_of, known_traces, name_of

MATERIAL_RATIO = 10  # Pixels from 0 to 1 against pixels from 0 to 255, and not one recipe against another.


@rule("normalization-mismatch")
def normalization_mismatch(job: Job) -> Iterator[Problem]:
    """Images are normalized twice, for the wrong range, or differently in training and in evaluation.

    ## Why it matters

    Under mmengine the model's data preprocessor normalizes, so a `Normalize` step kept from an older config does it
    a second time. A model that is scored on another range of values than it was trained on scores badly, and
    nothing says why. Pixels run from 0 to 255 here, so torchvision's `mean` and `std` are 255 times too small.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    _base_.train_dataloader.dataset.pipeline.insert(3, dict(type='Normalize', mean=[128] * 3, std=[64] * 3))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/voc_retinanet.py'
    ```
    """
    known = known_traces(job)
    trained = next((trace for trace in known if trace.is_training), None)
    problems = []
    if trained is not None:
        problems += [problem for trace in known if not trace.is_training for problem in _compared(trained, trace)]
    problems += _twice(job, known)
    if trained is not None:
        problems += _unit_range(job, trained)
    yield from problems[:1]


def _normalizer(trace: Trace) -> Node | None:
    step = trace.first("normalize")
    return None if step is None else step.node


def _compared(trained: Trace, other: Trace) -> Iterator[Problem]:
    ours, theirs = _normalizer(trained), _normalizer(other)
    if ours is None or theirs is None:
        step, having, lacking = (theirs, other, trained) if ours is None else (ours, trained, other)
        if step is not None and _changes_range(step):
            summary = f"{name_of(having)} has a Normalize step, and {name_of(lacking)} has none"
            problem = _problem(lacking.steps[-1].node.parent or lacking.node, other, summary, is_material=True)
            yield replace(problem, related=[("the Normalize step is here", step)])
        return
    for key in ("std", "mean", "to_rgb"):
        lengths = {len(_numbers(ours[key])), len(_numbers(theirs[key]))}
        if len(lengths) > 1 and min(lengths) > 1:  # `input-channels-mismatch` names the list that is too short.
            return
        if _numbers(ours[key]) != _numbers(theirs[key]):
            summary = f"{name_of(other)} normalizes with {key}={theirs[key].value}, and training with {ours[key].value}"
            pairs = zip(_numbers(ours[key]), _numbers(theirs[key]))
            is_material = key == "std" and any(max(pair) > MATERIAL_RATIO * min(pair) for pair in pairs)
            yield _problem(theirs[key], other, summary, is_material)
            return


def _numbers(node: Node) -> list[float]:
    values = node.value if isinstance(node.value, (list, tuple)) else [node.value]
    return [round(value, 3) for value in values if isinstance(value, (int, float))]


def _changes_range(step: Node) -> bool:
    return any(_numbers(step["mean"])) or any(deviation != 1 for deviation in _numbers(step["std"]))


def _problem(at: Node, scored: Trace, summary: str, is_material: bool) -> Problem:
    return Problem(
        "error" if is_material else "warning",
        summary,
        at=at,
        otherwise="the model is scored on other pixel values than it learned from",
        help="normalize once, and in the same way for every split",
        about=[scored.node],
        silent=True,
    )


def _twice(job: Job, known: list[Trace]) -> Iterator[Problem]:
    preprocessor = job.preprocessor
    steps = [step for step in map(_normalizer, known) if step is not None and _changes_range(step)]
    if conventions_of(job).has_preprocessor and steps and _changes_range(preprocessor):
        yield Problem(
            "warning",
            "the images are normalized twice: by Normalize, and then by the data preprocessor",
            at=steps[0],
            otherwise="the model sees a narrow range of values, which pretrained weights don't expect",
            help="remove Normalize from every pipeline",
            related=[("the preprocessor's mean is here", preprocessor["mean"])],
        )


def _unit_range(job: Job, trained: Trace) -> Iterator[Problem]:
    loader = trained.first("load image")
    if loader is None or loader.node["color_type"].value not in ("color", "grayscale"):
        return
    steps = [step.node for step in trained.with_role("normalize")]
    scalers = [node for node in (*steps, job.preprocessor) if _changes_range(node)]
    if len(scalers) != 1 or not (scalers[0].is_upstream or scalers[0].type is None):
        return
    means, deviations = _numbers(scalers[0]["mean"]), _numbers(scalers[0]["std"])
    if means and deviations and all(0 < value < 1 for value in means + deviations):
        yield Problem(
            "warning",
            f"mean={means} and std={deviations} are for pixels from 0 to 1, but these run from 0 to 255",
            at=scalers[0]["mean"],
            otherwise="the model gets values in the hundreds, which pretrained weights don't expect",
            help="multiply both by 255",
        )
