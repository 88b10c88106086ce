"""Follows each checkpoint from its file into the model's parameters.

Whatever renames a checkpoint's keys on the way, it is read by `torch.load`, and nearly always ends in each module's
`_load_from_state_dict`. Both are watched. A parameter that was copied by hand is known by its values.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import traceback
from collections import Counter
from typing import Any, Iterator, NamedTuple

import torch

from ..observations.weights import Load, PartWeights, Weights
from . import provenance
from .excuses import first_line
from .provenance import Key
from .reporter import Reporter
from .trainer import Trainer
from .weights_files import Contents, Mark, class_names, is_plain_tensor, mark_of
from .weights_names import Named, Names

OTHER_SOURCE = "the job's own code"


class Reading:
    """One call of `torch.load`.

    Attributes:
        targets, offered: the modules that were given its weights, and the parameters that those had then.
        taken, mismatched: the parameters that took its values, and the shape that it offered to those that didn't.
    """

    def __init__(self, path: str, contents: Contents, takes_prefix: bool) -> None:
        self.path, self.contents, self.takes_prefix = path, contents, takes_prefix
        self.file = os.path.realpath(path)
        self.targets: list[Any] = []
        self.offered: set[Any] = set()
        self.taken: set[Any] = set()
        self.mismatched: dict[Any, list[int]] = {}


class Filling(NamedTuple):
    """The last load into a parameter, and what that left in it. `reading` is None if it came from no file in sight."""

    reading: Reading | None
    mark: Mark


class Loading:
    """Watches from `install` until `report`.

    Attributes:
        names: what the config names, once it is in hand.
        readings: in order.
        loaded: after `report`, the parameters that aren't random; None if they couldn't be followed.
    """

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self.names = Names({})
        self.readings: list[Reading] = []
        self._current: Reading | None = None
        self._fillings: dict[Any, Filling] = {}
        self._filled_places: list[tuple[Any, str, Any]] = []
        self.is_watching = True
        self.loaded: set[Any] | None = None

    def install(self) -> None:
        read, fill = torch.load, torch.nn.Module._load_from_state_dict

        @functools.wraps(read)
        def watched_read(f: Any, *args: Any, **kwargs: Any) -> Any:
            checkpoint = read(f, *args, **kwargs)
            if self.is_watching:
                with self.own_work():
                    self._note_reading(f, checkpoint)
            return checkpoint

        @functools.wraps(fill)
        def watched_fill(module: Any, state_dict: Any, prefix: str, *args: Any, **kwargs: Any) -> None:
            before: dict[str, Mark] = {}
            if self.is_watching:
                with self.own_work():
                    before = self._before_filling(module, state_dict, prefix)
            fill(module, state_dict, prefix, *args, **kwargs)
            with self.own_work():
                for name, mark in before.items():
                    self._note_filling(module._parameters[name], state_dict.get(prefix + name), mark)
                    self._filled_places.append((module, name, module._parameters[name]))

        torch.load, torch.nn.Module._load_from_state_dict = watched_read, watched_fill

    @contextlib.contextmanager
    def own_work(self) -> Iterator[None]:
        """An error here is no fault of the job. What has been seen is then incomplete, so none of it is reported."""
        try:
            yield
        except Exception as error:
            self.is_watching = False
            self._reporter.skip("the weights that load", f"cfglint couldn't follow them ({first_line(error)})")

    def _note_reading(self, file: Any, checkpoint: Any) -> None:
        path = file if isinstance(file, (str, os.PathLike)) else getattr(file, "name", None)
        if not isinstance(path, (str, os.PathLike)):
            return
        callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(sys._getframe()))
        takes_prefix = any(type(caller).__name__ == "PretrainedInit" for caller in callers)
        self.readings.append(Reading(os.fspath(path), Contents(checkpoint), takes_prefix))

    def _before_filling(self, module: Any, state_dict: Any, prefix: str) -> dict[str, Mark]:
        """The marks of the module's own parameters. With no prefix, a new load begins."""
        if not prefix:
            self._current = self._reading_of(state_dict)
            if self._current:
                self._current.targets.append(module)
                self._current.offered.update(module.parameters())
        return {name: mark_of(weight) for name, weight in module._parameters.items() if is_plain_tensor(weight)}

    def _reading_of(self, state_dict: Any) -> Reading | None:
        """The latest that has some of these tensors. A loader may also keep none of the file that it has just read."""
        marks = (mark_of(tensor) for tensor in state_dict.values() if is_plain_tensor(tensor))
        for mark in (mark for mark in marks if mark.is_telling):
            reading = self._holder_of(mark)
            if reading:
                return reading
        is_unused = self.readings and not self.readings[-1].targets and self._named(self.readings[-1])
        return self.readings[-1] if is_unused else None

    def _holder_of(self, mark: Mark) -> Reading | None:
        return next((reading for reading in reversed(self.readings) if mark in reading.contents.marks), None)

    def _note_filling(self, weight: Any, offered: Any, before: Mark) -> None:
        """A loader may offer a parameter its own values, where the file has none for it."""
        reading = self._current
        if not isinstance(offered, torch.Tensor):
            return
        if offered.shape != weight.shape and (offered.numel(), weight.numel()) != (1, 1):
            if reading:
                reading.mismatched[weight] = list(offered.shape)
            return
        after = mark_of(weight)
        if after != before or (reading and after in reading.contents.marks):
            self._fillings[weight] = Filling(reading, after)
            if reading:
                reading.taken.add(weight)

    def _named(self, reading: Reading) -> list[Named]:
        return [named for named in self.names.present if named.file == reading.file]

    def report(self, trainer: Trainer) -> None:
        """Sends what the model now holds, and stops watching."""
        if self.is_watching:
            with self.own_work():
                self._reporter.send(self._weights(trainer))
        self.is_watching, self._current = False, None
        self.readings.clear()
        self._fillings.clear()
        self._filled_places.clear()

    def _weights(self, trainer: Trainer) -> Weights:
        model, only_tests = trainer.model, trainer.train_loader is None
        self._follow_replacements()
        origins = self._origins(model)
        self.loaded = set(origins)
        readings = [one for one in self.readings if self._named(one) or one.taken or one.targets]
        loads = {reading: self.load_of(reading, model) for reading in readings}
        sources = {
            weight: loads[reading].source if reading in loads else OTHER_SOURCE for weight, reading in origins.items()
        }
        frozen = _frozen_in_training(model)
        parts = [self._part(name, module, weights, sources, frozen) for name, module, weights in _parts_of(model)]
        read = {reading.file for reading in self.readings}
        unread = [named.key for named in self.names.present if named.is_pretrained_init and named.file not in read]
        return Weights(
            parts, list(loads.values()), unread, only_tests, _classes_of(trainer.scoring_loader) if only_tests else None
        )

    def _follow_replacements(self) -> None:
        """A parameter that takes the place of a loaded one is made from it, as when a norm is fused into a layer."""
        for module, name, old in self._filled_places:
            new, filling = module._parameters.get(name), self._fillings.get(old)
            if filling and is_plain_tensor(new) and new not in self._fillings:
                self._fillings[new] = Filling(filling.reading, mark_of(new))
                if filling.reading:
                    filling.reading.taken.add(new)

    def _origins(self, model: Any) -> dict[Any, Reading | None]:
        """Where each parameter that isn't random has its values from. It adds those that were copied by hand."""
        origins: dict[Any, Reading | None] = {}
        if not self.readings and not self._fillings:
            return origins
        for weight in filter(is_plain_tensor, model.parameters()):
            mark, filling = mark_of(weight), self._fillings.get(weight)
            holder = self._holder_of(mark) if mark.is_telling else None
            is_as_filled = filling is not None and mark.resembles(filling.mark)
            if filling and is_as_filled and (filling.reading or not holder):
                origins[weight] = filling.reading
            elif holder:
                origins[weight] = holder
                holder.taken.add(weight)
                self._fillings[weight] = Filling(holder, mark)
        return origins

    def _is_reset(self, weight: Any, reading: Reading) -> bool:
        filling = self._fillings[weight]
        return filling.reading is reading and not mark_of(weight).resembles(filling.mark)

    def load_of(self, reading: Reading, model: Any) -> Load:
        modules = dict(model.named_modules())
        given = [name for name, module in modules.items() if any(module is target for target in reading.targets)]
        part = os.path.commonpath([name.replace(".", "/") for name in given]).replace("/", ".") if given else None
        offered = {weight for name in given for weight in modules[name].parameters() if is_plain_tensor(weight)}
        offered &= reading.offered | reading.taken  # A layer that was added later was never asked to load.
        wanted = {name: weight for name, weight in modules[part or ""].named_parameters() if weight in offered}
        taken = [name for name, weight in wanted.items() if weight in reading.taken]
        named, contents = self._best_name(reading, modules, part or ""), reading.contents
        return Load(
            source=named.source if named else reading.path,
            key=named.key if named else (),
            part=part,
            stored=contents.stored,
            wanted={name: list(weight.shape) for name, weight in wanted.items()},
            taken=taken,
            mismatched={name: reading.mismatched[one] for name, one in wanted.items() if one in reading.mismatched},
            reset=[name for name in taken if self._is_reset(wanted[name], reading)],
            takes_prefix=reading.takes_prefix,
            classes=contents.classes,
            epoch=contents.epoch,
            iteration=contents.iteration,
        )

    def _best_name(self, reading: Reading, modules: Any, part: str) -> Named | None:
        """Where several keys name one file: that of the part itself, or else that of the nearest dict around it."""
        names, steps = self._named(reading), part.split(".")
        if not part:
            alike = [named for named in names if named.is_pretrained_init == reading.takes_prefix]
            return min(alike or names, key=lambda named: len(named.key), default=None)
        lineage = [_key_of(modules[".".join(steps[:depth])]) for depth in range(len(steps), -1, -1)]
        nearest = (named for key in lineage if key for named in names if named.owner == key)
        return next(nearest, names[0] if names else None)

    def _part(
        self, name: str, module: Any, named: dict[str, torch.Tensor], sources: Any, frozen: set[Any]
    ) -> PartWeights:
        loaded: Counter[str] = Counter()
        weights = list(named.values())
        stuck = {name: weight for name, weight in named.items() if weight in frozen and weight not in sources}
        for weight in weights:
            if weight in sources:
                loaded[sources[weight]] += weight.numel()
        key = _key_of(module) or (("model", name) if name else ())
        return PartWeights(
            name,
            _key_of(module),
            values=sum(weight.numel() for weight in weights),
            loaded=dict(loaded),
            frozen=sum(weight.numel() for weight in weights if weight in frozen),
            frozen_random=sum(weight.numel() for weight in stuck.values()),
            download=self._download_for(name, key),
            frozen_random_kernels=[name for name, weight in stuck.items() if _is_drawn_kernel(name, weight)],
        )

    def _download_for(self, name: str, key: Key) -> str | None:
        """The last that the job would load. A model's own `pretrained` is for its backbone."""
        for named in reversed(self.names.downloads):
            is_of_model = named.owner == ("model",) and (named.key[-1] != "pretrained" or name == "backbone")
            if not named.owner or is_of_model or (key and named.owner[: len(key)] == key):
                return named.source
        return None


def _is_drawn_kernel(name: str, weight: Any) -> bool:
    """Unlike a norm's scale, a fixed position embedding or a layer that starts at zero."""
    return name.endswith(".weight") and weight.dim() > 1 and mark_of(weight).is_telling


def _classes_of(loader: Any) -> list[str] | None:
    dataset = getattr(loader, "dataset", None)
    return class_names(getattr(dataset, "metainfo", {}).get("classes", getattr(dataset, "CLASSES", None)))


def _key_of(module: Any) -> Key:
    built = provenance.built_as(module)
    return tuple(built.key) if built else ()


def _parts_of(model: Any) -> Iterator[tuple[str, Any, dict[str, torch.Tensor]]]:
    """Each child that has parameters, with those by name. A shared one counts for the first child that holds it."""
    by_child: dict[str, dict[str, torch.Tensor]] = {}
    for name, weight in model.named_parameters():
        if is_plain_tensor(weight):
            by_child.setdefault(name.partition(".")[0] if "." in name else "", {})[name] = weight
    for name, weights in by_child.items():
        yield name, model._modules.get(name), weights


def _frozen_in_training(model: Any) -> set[Any]:
    """Many backbones freeze their stages only in `train`, whose effects are undone here."""
    modes = [(module, module.training) for module in model.modules()]
    flags = [(weight, weight.requires_grad) for weight in model.parameters()]
    try:
        model.train()
        return {weight for weight, _ in flags if not weight.requires_grad}
    finally:
        for module, is_training in modes:
            module.training = is_training
        for weight, requires_grad in flags:
            weight.requires_grad = requires_grad
