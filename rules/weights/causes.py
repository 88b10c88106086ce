"""Works out why a checkpoint's tensors didn't reach the model, and what would mend that."""

from __future__ import annotations

from collections import Counter, defaultdict
from math import prod
from typing import Iterator, NamedTuple, Sequence

from cfglint.plugin import Fix, Load, quoted

from .loads import mismatch_of, values_in

READ_PLACES = ("", "state_dict")  # Where the frameworks look for a file's weights.
LONGEST_PREFIX = 4
LEAST_MENDED_SHARE = 0.5


class Cause(NamedTuple):
    detail: str
    help: str
    fix: Fix | None = None


class Renaming(NamedTuple):
    """The dict of the file to take, the prefix to remove from its keys, and the one to put in front of them."""

    place: str
    removed: str
    added: str


def cause_of(load: Load, names: Sequence[str], only_tests: bool = False) -> Cause:
    """Why few of these parameters were loaded."""
    renaming = _best_renaming(load, names)
    if renaming and only_tests and renaming.added == "backbone.":
        return Cause("it holds only a backbone", "test a checkpoint that was trained with this config")
    if renaming:
        return _of_renaming(load, renaming)
    mismatched = [name for name in names if name in load.mismatched]
    if mismatched:
        detail = f"it is of another width or depth: {mismatch_of(load, mismatched)}"
        return Cause(detail, "use the checkpoint of this size of model, or build the model that it was saved from")
    stored = max(load.stored.values(), key=values_in, default={})
    if not stored:
        return Cause("it holds no tensors by name", "name a file that holds a state dict")
    theirs = [name for name in stored if name not in load.taken] or list(stored)
    ours = [name for name in names if name not in load.taken]
    return Cause(
        f"it is of another architecture or library: it has {quoted(theirs, 2)}, and the model has {quoted(ours, 2)}",
        "use a checkpoint of this architecture, or convert its keys, as the scripts in tools/model_converters do",
    )


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read the name as a prefix of whole words and a rest."""
    words = name.split(".")
    for length in range(min(len(words), LONGEST_PREFIX + 1)):
        yield "".join(f"{word}." for word in words[:length]), ".".join(words[length:])


def _best_renaming(load: Load, names: Sequence[str]) -> Renaming | None:
    """The simplest under which most of the missing values would load, by name and shape. None if there is none."""
    taken = set(load.taken)
    missing = [name for name in names if name not in taken]
    prefixes = defaultdict(list)
    for name in missing:
        for added, rest in _splits(name):
            prefixes[rest, tuple(load.wanted[name])].append(added)
    gains: Counter[Renaming] = Counter()
    tensors: Counter[Renaming] = Counter()
    for place, stored in load.stored.items():
        for name, shape in stored.items():
            for removed, rest in _splits(name):
                for added in prefixes.get((rest, tuple(shape)), ()):
                    gains[Renaming(place, removed, added)] += prod(shape)
                    tensors[Renaming(place, removed, added)] += 1
    best = min(gains, key=lambda one: (-gains[one], len(one.removed + one.added)), default=None)
    if best is None or (best.place in READ_PLACES and best.removed == best.added):
        return None
    within_reach = min(values_in(load.wanted, missing), values_in(load.stored[best.place]))
    is_chance = tensors[best] == 1 and len(missing) > 1
    return best if gains[best] >= LEAST_MENDED_SHARE * within_reach and not is_chance else None


def _of_renaming(load: Load, renaming: Renaming) -> Cause:
    place, removed, added = renaming
    facts = []
    if place not in READ_PLACES:
        facts.append(f"its weights are nested under the key {place!r}")
    if removed:
        facts.append(f"its keys have the prefix {removed!r}")
    if added:
        facts.append(f"its keys lack the prefix {added!r}")
    detail = ", and ".join(facts)
    if place in READ_PLACES and removed and not added and load.takes_prefix and load.key[-1:] == ["checkpoint"]:
        fix = Fix({(*load.key[:-1], "prefix"): removed})
        return Cause(detail, f"set prefix={removed!r} in this init_cfg", fix)
    if place in READ_PLACES and (load.takes_prefix or not load.part) and added in ("", "backbone."):
        prefix = f", prefix={removed!r}" if removed else ""
        init_cfg = f"init_cfg=dict(type='Pretrained', checkpoint={load.source!r}{prefix})"
        if added and not load.part:
            return Cause(detail, f"it is a backbone's checkpoint, so give it to model.backbone instead: {init_cfg}")
        if load.key[-1:] == ["pretrained"] and not added:
            return Cause(detail, f"set pretrained=None, and give model.{load.part or 'backbone'} {init_cfg}")
    return Cause(detail, f"save a copy that fits, and name that: {_conversion(load.source, renaming)}")


def _conversion(source: str, renaming: Renaming) -> str:
    """One statement of Python that writes the mended file."""
    place, removed, added = renaming
    read = f"torch.hub.load_state_dict_from_url({source!r})" if "://" in source else f"torch.load({source!r}, 'cpu')"
    weights = read + "".join(f"[{key!r}]" for key in place.split("/") if key)
    if removed or added:
        key = (f"{added!r} + " if added else "") + (f"k[{len(removed)}:]" if removed else "k")
        condition = f" if k.startswith({removed!r})" if removed else ""
        weights = f"{{{key}: v for k, v in {weights}.items(){condition}}}"
    return f"torch.save({{'state_dict': {weights}}}, 'converted.pth')"
