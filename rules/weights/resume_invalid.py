from __future__ import annotations

from typing import Iterator, Sequence

from cfglint.plugin import Fix, Job, Problem, Resumed, ResumeTurnedOff, count, listing, rule

from .loads import mismatch_of, source_node, weights_of
from .restored import dropped_average, ignored_settings


@rule("resume-invalid", observes=True, follows=["checkpoint-not-loaded"])
def resume_invalid(job: Job) -> Iterator[Problem]:
    """The job can't resume from its checkpoint, has nothing left to train, or won't resume as the config says.

    ## Why it matters

    Resuming restores the clock and the optimiser as well as the weights. It fails on a published checkpoint, which
    holds only weights, and on a model whose layers have changed. From the last epoch it trains nothing. A rate or a
    scheduler that has been changed since gets its old value back. On mmcv 1.x, an EMA hook needs its own `resume_from`.

    mmseg 1's `tools/train.py` sets `resume` from its own `--resume` flag, whatever the config says, and scripts on
    mmcv 1.x do the same to `auto_resume`. The job then starts again at its first step.
    """
    for resumed in job.observed(Resumed):
        problem = next(_problems_of(job, resumed), None)
        if problem:
            yield problem
        else:
            yield from ignored_settings(job, resumed, _as_fine_tune(job, resumed)[0])
            yield from dropped_average(job, resumed)
    for turned_off in job.observed(ResumeTurnedOff):
        yield _overwritten(job, turned_off)
    yield from _from_download(job)


def _from_download(job: Job) -> Iterator[Problem]:
    """The dry run hasn't seen the file, but one that is published has had its training state taken out."""
    weights, config = weights_of(job), job.config
    is_by_switch = config["resume"].value is True and not config["resume_from"]
    node = config["load_from" if is_by_switch else "resume_from"]
    if weights is None or weights.only_tests or job.observed(ResumeTurnedOff) or not node:
        return
    if any(part.download == node.value for part in weights.parts):
        weights_only = "don't resume" if is_by_switch else "name it in load_from"
        yield Problem(
            "warning",
            f"the job resumes from {node.value}, which the dry run didn't download",
            at=node,
            otherwise="if that is a published checkpoint, the job crashes as it resumes, or has nothing left to train",
            help=f"to start from its weights, {weights_only}; to go on from your own checkpoint, name that instead",
        )


def _as_fine_tune(job: Job, resumed: Resumed) -> tuple[str, Fix | None]:
    """How to take only the checkpoint's weights, in words and as a fix."""
    source = resumed.load.source
    if resumed.load.key == ["load_from"]:
        return "to start from its weights, set resume=False", Fix({("resume",): False})
    if resumed.load.key == ["resume_from"]:
        return "to start from its weights, name it in load_from", Fix({("resume_from",): None, ("load_from",): source})
    return f"to start from its weights, set load_from={source!r} and use another work_dir", None


def _problems_of(job: Job, resumed: Resumed) -> Iterator[Problem]:
    """The first that the job would meet comes first."""
    load, unit = resumed.load, "epoch" if resumed.by_epoch else "iteration"
    node, (fine_tune, fix) = source_node(job, load), _as_fine_tune(job, resumed)

    def error(summary: str, detail: str, otherwise: str, help: str = fine_tune) -> Problem:
        return Problem("error", summary, at=node, details=[detail], otherwise=otherwise, help=help, fix=fix)

    if resumed.lacks:
        yield error(
            f"the job resumes from {load.source}, which has no training state",
            f"it lacks {listing(resumed.lacks)}",
            "the job stops with a KeyError as it resumes",
        )
    if load.mismatched:
        yield error(
            f"the job resumes from {load.source} into a changed model",
            mismatch_of(load, list(load.mismatched)),
            "the changed layers are random, and the optimiser's saved state doesn't fit them",
        )
    if resumed.saved_groups and resumed.groups and resumed.saved_groups != resumed.groups:
        yield error(
            f"the job resumes from {load.source} with another optimiser or model",
            f"its optimiser had {_in_words(resumed.saved_groups)}, and the job's has {_in_words(resumed.groups)}",
            "the job stops with a ValueError as it resumes",
        )
    if resumed.done is not None and resumed.length is not None and resumed.done >= resumed.length:
        yield error(
            f"the job resumes from {load.source} at {unit} {resumed.done:,}, and has nothing left to train",
            f"the job ends at {unit} {resumed.length:,}",
            "the job ends without a step",
            help=f"make the job longer; or, {fine_tune}",
        )
    if resumed.saved_groups is None:
        lost = "its momentum and its current learning rate" if resumed.has_schedulers else "its momentum"
        yield Problem(
            "error" if resumed.has_schedulers else "warning",
            f"the job resumes from {load.source}, which has no optimiser state",
            at=node,
            details=["a best or published checkpoint is saved without it"],
            otherwise=f"the job goes on from {unit} {resumed.done} without {lost}",
            help=f"resume from a periodic checkpoint; or, {fine_tune}",
            fix=fix,
        )


def _in_words(groups: Sequence[int]) -> str:
    return f"{count(sum(groups), 'parameter')} in {count(len(groups), 'group')}"


def _overwritten(job: Job, turned_off: ResumeTurnedOff) -> Problem:
    """It does no harm yet if there is nothing to resume from."""
    key, weights = turned_off.key, weights_of(job)
    named = [load for load in weights.loads if load.key == ["load_from"]] if weights and key == "resume" else []
    checkpoint = next((load.source for load in named if load.iteration), None) if named else turned_off.latest
    flag = "--" + key.replace("_", "-")
    return Problem(
        "error" if checkpoint else "warning",
        f"the training script overwrites {key}=True, so the job doesn't resume",
        at=job.config[key],
        details=[f"it would have resumed from {checkpoint}" if checkpoint else "there is nothing to resume from yet"],
        otherwise="the job starts again at its first step",
        help=f"remove {key} from the config, and give the script {flag}; `cfglint launch` checks such a command",
    )
