from __future__ import annotations

import re
from typing import Iterator

from cfglint.plugin import Job, Load, PartWeights, Problem, Weights, listing, rule

from ..shared.built import node_at
from .causes import cause_of
from .frozen_layers import from_scratch, left_by_load
from .loads import full_name, is_plain, mismatch_of, names_within, percent, source_node, values_in, weights_of

NEXT_TO_NOTHING = 0.1
MOST = 0.75
MANY_TENSORS = 4  # More than a changed first layer or position embedding accounts for.
FEATURE_PARTS = ("backbone", "neck")
FREEZES = re.compile("frozen|freeze")


@rule("checkpoint-not-loaded", observes=True)
def checkpoint_not_loaded(job: Job) -> Iterator[Problem]:
    """A checkpoint is read, and its weights don't reach the model.

    ## Why it matters

    The frameworks log the keys that don't fit and go on, so the job trains from random weights, or freezes them. The
    finding names the cause: a prefix, a nesting key, or another width or architecture.

    It is an error when next to nothing of a checkpoint loads, when a frozen part or stage stays random after a load,
    and when a job that only tests has a layer that doesn't load. A backbone that gets only some of its weights is a
    warning, and so is one that keeps its `frozen_stages` with no checkpoint at all.
    A new class layer in a fine-tune is no finding, nor is an `init_cfg` whose part `load_from` then replaces.
    """
    weights = weights_of(job)
    if weights is None:
        return
    for position, load in enumerate(weights.loads):
        if load.wanted and not _is_replaced(job, weights, position):
            problem = next(_problems_of(job, weights, load), None)
            if problem:
                yield problem
    if not weights.only_tests:
        yield from _unread(job, weights)
        yield from from_scratch(job, weights)


def _is_replaced(job: Job, weights: Weights, position: int) -> bool:
    """Whether a later checkpoint gives the part its weights, or may, since the dry run couldn't download it."""
    load = weights.loads[position]
    later = {full_name(other, name) for other in weights.loads[position + 1 :] for name in other.taken}
    replaced = values_in(load.wanted, (name for name in load.wanted if full_name(load, name) in later))
    last = job.config["resume_from"].get(str) or job.config["load_from"].get(str)
    is_downloaded = last is not None and any(part.download == last for part in weights.parts)
    return is_downloaded or replaced >= MOST * values_in(load.wanted)


def _problems_of(job: Job, weights: Weights, load: Load) -> Iterator[Problem]:
    """The gravest first."""
    parts = [part for part in weights.parts if names_within(load, part.name) and _relies_on(job, load, part)]
    frozen = [part for part in parts if not weights.only_tests and _is_frozen_at_random(job, load, part)]
    yield from _nothing_loads(job, weights, load, frozen)
    yield from _initialised_again(job, load)
    if weights.only_tests:
        yield from _tested_at_random(job, load, parts)
        return
    for part in frozen:
        cause = cause_of(load, names_within(load, part.name))
        yield Problem(
            "error",
            f"model.{part.name} is frozen, and gets next to none of its weights from {load.source}",
            at=source_node(job, load),
            details=[cause.detail],
            otherwise="the job keeps random weights there from start to end",
            help=f"{cause.help}; or don't freeze it",
            fix=cause.fix,
        )
    for part in parts:
        yield from left_by_load(job, load, part)
        if part.name == "backbone":
            yield from _backbone_partly_loads(job, load, part)


def _relies_on(job: Job, load: Load, part: PartWeights) -> bool:
    """Whether the part expects weights of this file. One that the file leaves out may get its own from a library."""
    is_in_file = any(part.name in name.split(".") for stored in load.stored.values() for name in stored)
    return bool(load.part) or is_in_file or is_plain(job, part)


def _is_frozen_at_random(job: Job, load: Load, part: PartWeights) -> bool:
    """Only where the user chose to freeze it. A model may freeze a copy that it fills later, as a teacher.

    A norm's scale or a fixed position embedding is frozen in a part that trains from scratch too.
    """
    if part.download or not part.frozen_random_kernels or _has_only_additions(job, load, part):
        return False
    settings = node_at(job, part.key).get(dict) if part.key else None
    is_chosen = part.name == "backbone" or any(FREEZES.search(str(key)) for key in settings or ())
    is_random = sum(part.loaded.values()) < NEXT_TO_NOTHING * part.values
    return is_chosen and is_random and part.frozen_random >= MOST * part.frozen


def _has_only_additions(job: Job, load: Load, part: PartWeights) -> bool:
    """Whether the little that the file has for a project's part loads, as adapters do on a library's frozen model."""
    offered = [
        values_in(stored, (name for name in stored if load.part or part.name in name.split(".")))
        for stored in load.stored.values()
    ]
    taken = values_in(load.wanted, set(load.taken).intersection(names_within(load, part.name)))
    return not is_plain(job, part) and taken > MOST * max(offered, default=0)


def _nothing_loads(job: Job, weights: Weights, load: Load, frozen: list[PartWeights]) -> Iterator[Problem]:
    """A small file may be meant for a small part of the model, and then most of the file loads."""
    taken, wanted = values_in(load.wanted, load.taken), values_in(load.wanted)
    stored = max(map(values_in, load.stored.values()), default=0)
    if taken and taken >= NEXT_TO_NOTHING * min(wanted, stored):
        return
    cause = cause_of(load, list(load.wanted), weights.only_tests)
    target = f"model.{load.part}" if load.part else "the model"
    details = [f"{len(load.taken):,} of the {len(load.wanted):,} tensors of {target} load", cause.detail]
    if taken:
        details[0] += f", with {percent(taken, wanted)} of its values"
    otherwise = f"the job {'tests' if weights.only_tests else 'trains'} without those weights"
    if frozen:
        otherwise += f", and freezes random ones in {listing([f'model.{part.name}' for part in frozen])}"
    yield Problem(
        "error",
        f"{'next to nothing' if taken else 'nothing'} of {load.source} loads into {target}",
        at=source_node(job, load),
        details=details,
        otherwise=otherwise,
        help=cause.help,
        fix=cause.fix,
    )


def _initialised_again(job: Job, load: Load) -> Iterator[Problem]:
    taken, reset = values_in(load.wanted, load.taken), values_in(load.wanted, load.reset)
    if reset > (1 - NEXT_TO_NOTHING) * taken:
        yield Problem(
            "error",
            f"the weights of {load.source} are loaded, and then overwritten",
            at=source_node(job, load),
            details=[f"{percent(reset, taken)} of the values that loaded are gone before the first step"],
            otherwise="the job runs without those weights",
            help="load them in the module's init_weights, since that initialises what its constructor has loaded",
        )


def _backbone_partly_loads(job: Job, load: Load, part: PartWeights) -> Iterator[Problem]:
    """A user may mean to take only the other parts of a whole model's checkpoint, so this is no error."""
    names, taken = names_within(load, part.name), set(load.taken)
    wanted, loaded = values_in(load.wanted, names), values_in(load.wanted, taken.intersection(names))
    is_misfit = sum(name in load.mismatched for name in names) >= MANY_TENSORS
    if loaded < NEXT_TO_NOTHING * wanted:
        is_faulty = not part.download and sum(part.loaded.values()) < NEXT_TO_NOTHING * part.values
    else:
        is_faulty = is_misfit and loaded < MOST * wanted
    if is_faulty:
        cause = cause_of(load, names)
        yield Problem(
            "warning",
            f"{load.source} gives model.backbone {percent(loaded, wanted)} of its values",
            at=source_node(job, load),
            details=[cause.detail],
            otherwise="the backbone has little use of its pretraining",
            help=cause.help,
            fix=cause.fix,
        )


def _tested_at_random(job: Job, load: Load, parts: list[PartWeights]) -> Iterator[Problem]:
    """A checkpoint may rightly lack a part that only training uses, or that another file fills."""
    if load.key != ["load_from"]:
        return
    taken = set(load.taken)
    left = [name for name in load.wanted if name not in taken and "aux" not in name]
    mismatched = [name for name in left if name in load.mismatched]
    heads = {str(head.node.path[1]) for head in job.heads if head.node.path[:1] == ("model",) and head.node.path[1:]}
    absent = [name for name in left if len(load.wanted[name]) > 1 and not heads.isdisjoint(name.split("."))]
    is_certain = True
    for part in parts:
        if not mismatched and not absent and part.name in FEATURE_PARTS and set(part.loaded) <= {load.source}:
            within = set(names_within(load, part.name))
            absent = [name for name in left if name in within and _is_kernel(name, load)]
            is_certain = is_plain(job, part) and len(absent) >= MANY_TENSORS
    if not mismatched and not absent:
        return
    first = (mismatched or absent)[0]
    yield Problem(
        "error" if is_certain else "warning",
        f"the layer {full_name(load, first).rpartition('.')[0]} doesn't load from {load.source}",
        at=source_node(job, load),
        details=[mismatch_of(load, mismatched) if mismatched else f"the file lacks {listing(absent)}"],
        otherwise="the job scores a model in which that layer is random",
        help="test a checkpoint that was trained with this config, or use the config that this one was trained with",
    )


def _is_kernel(name: str, load: Load) -> bool:
    return name.endswith(".weight") and len(load.wanted[name]) > 1


def _unread(job: Job, weights: Weights) -> Iterator[Problem]:
    """A class may read its file in a way that the dry run doesn't see, so this is no error."""
    for key in weights.unread:
        node = node_at(job, key)
        owners = [part for part in weights.parts if part.key and node.is_within(node_at(job, part.key))]
        if any(not part.loaded and not part.download for part in owners):
            yield Problem(
                "warning",
                f"the job never loads {node.value}",
                at=node,
                otherwise=f"model.{owners[0].name} starts from random weights",
                help="have the class pass init_cfg to BaseModule, and call super().init_weights() if it has its own",
            )
