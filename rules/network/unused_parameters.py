"""Parameters that DistributedDataParallel waits for in vain."""

from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, Schedule, Timeline, UnusedParameters, Weights, count, listing, rule

from ..shared.built import node_at

CRASH = 'DistributedDataParallel stops {} with "Expected to have finished reduction in the prior iteration"'
# How many batches without objects a job must expect. With three, 19 jobs in 20 have one.
LIKELY, POSSIBLE = 3.0, 0.05
RECOMPUTES = ("with_cp", "num_cp", "use_checkpoint")  # Each is a switch, or a number of layers.
WHEN = {
    "all": "",
    "some": " in some batches",
    "reduced": " in some batches",
    "empty": " in a batch without objects",
}


@rule("unused-parameters", observes=True)
def unused_parameters(job: Job) -> Iterator[Problem]:
    """A trainable parameter gets no gradient, which stops a job on several GPUs.

    ## Why it matters

    DistributedDataParallel lists the trainable parameters when it wraps the model, and waits for a gradient of each in
    every step. If one doesn't come, the next step raises, unless `find_unused_parameters` is set. One GPU without a
    launcher trains the same config well.

    The usual causes are a stage or layer whose output nothing reads, a part that `train()` or a hook freezes after the
    model is wrapped, and a head that skips a branch for a batch without objects.

    It is an error for a job with a launcher or with `--gpus` above 1, and a warning when cfglint doesn't know how the
    job is started. A batch without objects makes an error only if the job is to expect three or more.
    """
    if "Sharded" in (job.config["model_wrapper_cfg"].type or ""):  # The dry run's plain wrapper stood in for it.
        return
    observed = [unused for unused in job.observed(UnusedParameters) if _expected_batches(job, unused) >= POSSIBLE]
    problems = [_problem(job, unused) for unused in observed]
    if problems:
        yield min(problems, key=lambda problem: problem.severity != "error")


def _problem(job: Job, unused: UnusedParameters) -> Problem:
    parts = [node_at(job, part.key) for part in unused.parts] or [job.config["model"]]
    doubts = list(_doubts(job, unused))
    verb = "gets" if len(unused.names) == 1 else "get"
    subject = f"{count(len(unused.names), 'parameter')} of {listing([part.key for part in parts])}"
    flag = _flag(job)
    can_allow = not unused.has_static_graph and not _recomputing(job)
    return Problem(
        "warning" if doubts else "error",
        f"{subject} {verb} no gradient{WHEN[unused.batches]} {unused.moment}".strip(),
        at=_place(parts[0], unused),
        details=[listing(list(unused.names), limit=4), *_causes(job, unused), *doubts],
        otherwise=CRASH.format("at the next step" if unused.moment or WHEN[unused.batches] else "at the second step"),
        help=_help(job, unused, flag),
        related=[("it is false here", flag)] if flag.written else [],
        fix=Fix({flag.path: True}) if can_allow else None,
    )


def _expected_batches(job: Job, unused: UnusedParameters) -> float:
    """How many of those that miss the parameters the job meets, on all its GPUs, until its next stage."""
    if unused.batches != "empty":
        return LIKELY
    schedules = job.observed(Schedule)
    if not schedules:
        return min(unused.chance * 1000, POSSIBLE)  # Its length is unknown.
    later = [stage.time for timeline in job.observed(Timeline) for stage in timeline.stages if stage.time > unused.time]
    end = min([schedules[-1].iterations, *later])
    return unused.chance * (end - unused.time) * schedules[-1].gpus


def _causes(job: Job, unused: UnusedParameters) -> Iterator[str]:
    if unused.frozen:
        yield "the job freezes them only after the model is wrapped, so the wrapper still waits for them"
    if unused.batches == "empty":
        yield f"about {100 * unused.chance:.3g}% of the training batches hold only images without objects"
    if job.config["find_unused_parameters"] and job.config["model_wrapper_cfg"]:
        yield "the top-level find_unused_parameters is not read when there is a model_wrapper_cfg"


def _doubts(job: Job, unused: UnusedParameters) -> Iterator[str]:
    """Each reason why the job may train all the same."""
    if not unused.is_wrapped:
        yield "this holds under a launcher, as on several GPUs; `cfglint launch` or --gpus settles it"
    if unused.batches == "reduced":
        yield "the dry run's batches were smaller than the job's, which may reach every parameter"
    if _expected_batches(job, unused) < LIKELY:
        yield "the job may end before it meets such a batch"
    lacking = {part.name for weights in job.observed(Weights) for part in weights.parts if part.download}
    if unused.may_follow_targets and any(name.partition(".")[0] in lacking for name in unused.names):
        yield "the job may not meet this, since that head's pretrained weights weren't downloaded"


def _place(part: Node, unused: UnusedParameters) -> Node:
    """The setting that froze the parameters, if the part has one, or else the part."""
    settings = [node for node in part if node.written and str(node.path[-1]).startswith(("frozen", "freeze"))]
    return settings[0] if unused.frozen and settings and not unused.moment else part


def _flag(job: Job) -> Node:
    wrapper = job.config["model_wrapper_cfg"]
    return (wrapper if wrapper else job.config)["find_unused_parameters"]


def _recomputing(job: Job) -> list[str]:
    """The settings that checkpoint activations, with which `find_unused_parameters` marks a parameter ready twice."""
    settings = [node[key] for node in job.config["model"].walk() for key in RECOMPUTES]
    found = [node for node in settings if isinstance(node.value, int) and node.value > 0]
    found += filter(None, [job.config["activation_checkpointing"]])
    return list(dict.fromkeys(str(node.path[-1]) for node in found))


def _help(job: Job, unused: UnusedParameters, flag: Node) -> str:
    if unused.batches == "empty":
        remedy = "leave those images out with filter_empty_gt=True"
    elif unused.frozen:
        remedy = "freeze them in the part's constructor"
    elif unused.batches == "all":
        remedy = "remove them, or freeze them in the part's constructor"
    else:
        remedy = "make every step use them"
    if unused.has_static_graph:
        return f"replace static_graph, which needs every step to use the same parameters, by {flag.key}=True"
    if settings := _recomputing(job):
        return f"{remedy}; {flag.key}=True works only without {listing(settings)}"
    return f"set {flag.key}=True, or {remedy}"
