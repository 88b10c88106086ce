"""A plan in words, for the terminal and the HTML page alike."""

from __future__ import annotations

import itertools
import math
from typing import Iterator, NamedTuple, Sequence

from ..results import CheckedSplit, Plan, PlannedPart, PlannedStage
from ..wording import count, listing

STAGES_LISTED = 6
RHYTHMS_LISTED = 3
SHORTEST_RHYTHM = 3


class Row(NamedTuple):
    """`tone` is a style of `terminal`'s, or empty. The plot goes under "rate", and the parts under "weights"."""

    label: str
    lines: list[str]
    tone: str = ""


class PartCells(NamedTuple):
    name: str
    values: str
    frozen: str
    origin: str


def rows(plan: Plan) -> list[Row]:
    """What is known, and then what isn't, with the reason."""
    found = [
        Row("images", _images(plan.splits)),
        Row("length", list(_length(plan))),
        Row("batch", list(_batch(plan))),
        Row("rate", list(_rate(plan))),
        Row("weights", []),
        Row("stages", list(_stages(plan))),
        Row("validation", [] if plan.validations is None else [_when(plan.validations, plan)]),
        Row("checkpoints", [] if plan.checkpoints is None else [_when(plan.checkpoints, plan)]),
        Row("disk", _disk(plan)),
        Row("GPU memory", _memory(plan)),
        Row("duration", _durations(plan), "warning" if is_over_limit(plan) else ""),
        Row("", [basis_of_duration(plan)] if plan.estimated_seconds else [], "dim"),
        Row("not known", _unknown(plan), "dim"),
    ]
    return [row for row in found if row.lines or (row.label == "weights" and plan.parts)]


def _images(splits: Sequence[CheckedSplit]) -> list[str]:
    counts = [
        f"{split.images:,} {split.name}" + (f" ({split.left_out:,} more filtered out)" if split.left_out else "")
        for split in splits
        if split.images is not None
    ]
    return [", ".join(counts)] if counts else []


def _length(plan: Plan) -> Iterator[str]:
    if plan.only_tests:
        yield "one pass over the test split, with no training"
    parts = []
    if plan.epochs is not None:
        each = f" of {count(plan.epoch_length, 'iteration')}" if plan.epoch_length else ""
        parts.append(count(plan.epochs, "epoch") + each)
    elif plan.iterations is not None:
        parts.append(count(plan.iterations, "iteration"))
    if plan.steps is not None:
        parts.append(count(plan.steps, "optimiser step"))
    if parts:
        yield ": ".join(parts)
    if plan.resumes_from:
        moment = "" if plan.resumes_at is None else f" after {_moment(plan.resumes_at, plan)}"
        yield f"it resumes{moment} from {plan.resumes_from}"


def _batch(plan: Plan) -> Iterator[str]:
    if not plan.batch_size:
        return
    gpus, accumulation = plan.gpus or 1, plan.accumulation or 1
    total = plan.batch_size * accumulation
    factors = f"{plan.batch_size // gpus:,} on each of {gpus} GPUs" if gpus > 1 else f"{plan.batch_size:,} on 1 GPU"
    if accumulation > 1:
        factors += f", over {accumulation} iterations"
    words = factors if gpus == accumulation == 1 else f"{total:,} a step: {factors}"
    yield words + ("" if plan.gpus else " (assumed; give --gpus N for more)")
    base = plan.base_batch_size
    if not base:
        return
    if plan.scales_lr and base != plan.batch_size:
        yield f"the rate was set for {base:,}, and auto_scale_lr multiplies it by {plan.batch_size / base:.3g}"
    elif plan.has_own_lr:
        yield f"this config sets its own rate; the inherited one was set for {base:,}"
    elif base == total:
        yield "that is the batch that the rate was set for"
    else:
        times = f"{base / total:.3g} times as many" if base > total else f"1/{total / base:.3g} of that"
        yield f"the rate was set for {base:,}, which is {times}, and is not scaled"
        if plan.config_lr:
            yield f"to scale it in proportion, set the optimiser's lr={rate(plan.config_lr * total / base)}"


def _rate(plan: Plan) -> Iterator[str]:
    if plan.peak_lr is None or plan.final_lr is None:
        if plan.config_lr is not None:
            yield f"{rate(plan.config_lr)} in the config, before any scheduler"
        return
    first = plan.lr_curve[0][1]
    peak_at = max(plan.lr_curve, key=lambda point: point[1])[0]
    if all(math.isclose(value, first) for _, value in plan.lr_curve):
        yield f"{rate(first)} throughout"
    elif math.isclose(first, plan.peak_lr):
        yield f"starts at its peak of {rate(first)}, ends at {rate(plan.final_lr)}"
    else:
        is_late = plan.epoch_length and peak_at >= plan.epoch_length
        moment = f"in epoch {peak_at // (plan.epoch_length or 1) + 1:,}" if is_late else f"at iteration {peak_at + 1:,}"
        yield f"starts at {rate(first)}, peaks at {rate(plan.peak_lr)} {moment}, ends at {rate(plan.final_lr)}"
    if plan.main_peak_lr is not None:
        yield f"that is the first group's, as in the log; the optimiser's own peaks at {rate(plan.main_peak_lr)}"
    if plan.lr_follows_metric:
        yield "a scheduler also lowers it when the score stalls, which isn't shown"


def rate(value: float) -> str:
    return f"{value:.3g}"


def part_cells(part: PlannedPart) -> PartCells:
    loaded = {source: values for source, values in part.loaded.items() if values}
    origins = [f"{_share(values, part.values)} from {source}" for source, values in loaded.items()]
    rest = part.values - sum(loaded.values())
    if part.download and rest > 0:
        origins.append(f"a download, not checked: {part.download}")
    elif rest > 0:
        origins.append(f"{_share(rest, part.values)} random" if loaded else "random")
    frozen = _share(part.frozen, part.values) if part.frozen else "-"
    return PartCells(part.name or "(the model's own)", _rounded(part.values), frozen, ", ".join(origins))


def _share(some: int, whole: int) -> str:
    """Only all of it is 100%, and only none of it 0%."""
    if some >= whole:
        return "100%"
    percent = 100 * some / whole
    return "<1%" if percent < 1 else ">99%" if percent > 99 else f"{percent:.0f}%"


def _rounded(number: int) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size:
            return f"{number / size:.1f}{suffix}"
    return str(number)


def _stages(plan: Plan) -> Iterator[str]:
    """The first has no line, so the numbers start at 2."""
    if plan.stages is None:
        return
    if not plan.stages and plan.has_all_stages:
        yield "one: no hook changes the job"
    for number, stage in enumerate(plan.stages[:STAGES_LISTED], 2):
        yield f"[{number}] after {_moment(stage.iteration, plan)}, {_change(stage)}"
    if later := plan.stages[STAGES_LISTED:]:
        yield f"and {len(later):,} more, the last after {_moment(later[-1].iteration, plan)}"
    if not plan.has_all_stages:
        others = "others" if plan.stages else "more than one"
        yield f"there may be {others}, since a hook was left out or ended the job early"


def stage_at(iteration: int, plan: Plan | None) -> str:
    """When the stage begins, and what changes then."""
    changes = [_change(stage) for stage in (plan and plan.stages) or () if stage.iteration == iteration]
    if plan is None or not changes:
        return f"after iteration {iteration:,}"
    return f"after {_moment(iteration, plan)}, {'; '.join(changes)}"


def _change(stage: PlannedStage) -> str:
    words = f"{stage.hook or 'a hook'} changes {listing(stage.changes)}"
    return f"{words}, to no effect: {stage.unheeded}" if stage.unheeded else words


def _unit(times: Sequence[int], plan: Plan) -> tuple[str, int]:
    """The largest unit that the times are whole numbers of, and its iterations."""
    length = plan.epoch_length
    return ("epoch", length) if length and not any(time % length for time in times) else ("iteration", 1)


def _moment(time: int, plan: Plan) -> str:
    unit, length = _unit([time], plan)
    return f"{unit} {time // length:,}"


def _when(times: Sequence[int], plan: Plan) -> str:
    """Such as "every 10 epochs to epoch 280, then every epoch (48 times)"."""
    if not times:
        return "never"
    unit, length = _unit(times, plan)
    numbers = [time // length for time in times]
    if len(times) < SHORTEST_RHYTHM:
        return f"after {unit}{'s' * (len(times) > 1)} " + listing([f"{number:,}" for number in numbers])
    gaps = [(number - before, number) for before, number in zip([0, *numbers], numbers)]
    phrases = []
    for gap, group in itertools.groupby(gaps, key=lambda pair: pair[0]):
        run = [number for _, number in group]
        if len(run) == 1:
            phrases.append("at the end" if run[0] * length == plan.iterations else f"after {unit} {run[0]:,}")
            continue
        until = "" if run[-1] * length == plan.iterations else f" to {unit} {run[-1]:,}"
        phrases.append(f"every {unit if gap == 1 else count(gap, unit)}{until}")
    if len(phrases) > RHYTHMS_LISTED:
        return f"{len(times):,} times, from {unit} {numbers[0]:,} to {numbers[-1]:,}"
    return f"{', then '.join(phrases)} ({len(times):,} times)"


def _disk(plan: Plan) -> list[str]:
    if not plan.disk_bytes:
        return []
    parts = []
    if plan.checkpoints_kept and plan.checkpoint_bytes:
        which = "the last " if plan.checkpoints_kept < len(plan.checkpoints or ()) else ""
        parts.append(f"{which}{count(plan.checkpoints_kept, 'checkpoint')} of {_size(plan.checkpoint_bytes)}")
    if plan.best_checkpoint_bytes:
        parts.append(f"the best one of {_size(plan.best_checkpoint_bytes)}")
    return [f"{_size(plan.disk_bytes)}: {', and '.join(parts)}"]


def _size(size: int) -> str:
    for unit, suffix in ((10**12, "TB"), (10**9, "GB"), (10**6, "MB")):
        if size >= unit:
            return f"{size / unit:,.{int(size < 100 * unit)}f} {suffix}"
    return f"{math.ceil(size / 1000)} kB"


def _memory(plan: Plan) -> list[str]:
    if not plan.peak_memory_mb:
        return []
    less = f"; the job needs less, since it shards {plan.sharded}" if plan.sharded else ""
    return [f"{plan.peak_memory_mb:,.0f} MB at its peak{less}"]


def is_over_limit(plan: Plan) -> bool:
    return (plan.estimated_seconds or 0) > (plan.time_limit_seconds or math.inf)


def duration(plan: Plan) -> str:
    """The estimate, against the time limit if there is one."""
    seconds, limit = plan.estimated_seconds or 0, plan.time_limit_seconds
    words = f"about {_rough_time(seconds)}"
    if not limit:
        return words
    against = "OVER" if is_over_limit(plan) else f"{_share(round(seconds), limit)} of"
    return f"{words}, {against} Slurm's time limit of {_exact_time(limit)}"


def basis_of_duration(plan: Plan) -> str:
    return (
        f"from {plan.seconds_per_iteration:.2g} s an iteration, timed under the guard and CUDA_LAUNCH_BLOCKING, which "
        "slow it; data loading, validation and traffic between GPUs come on top"
    )


def _durations(plan: Plan) -> list[str]:
    if plan.estimated_seconds:
        return [duration(plan)]
    return [f"Slurm's time limit is {_exact_time(plan.time_limit_seconds)}"] if plan.time_limit_seconds else []


def _rough_time(seconds: float) -> str:
    for length, unit in ((86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:.2g} {unit}" if seconds < 10 * length else f"{seconds / length:,.0f} {unit}"
    return f"{math.ceil(seconds)} s"


def _exact_time(seconds: int) -> str:
    hours, minutes = divmod(seconds // 60, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, count(days, "day")), (hours, f"{hours} h"), (minutes, f"{minutes} min")]
    return " ".join(words for number, words in parts if number)


def _unknown(plan: Plan) -> list[str]:
    subjects: dict[str, list[str]] = {}
    for subject, why in plan.unknown.items():
        subjects.setdefault(why, []).append("rate over time" if subject == "rate" else subject)
    return [f"{listing(names, limit=len(names))}: {why}" for why, names in subjects.items()]
