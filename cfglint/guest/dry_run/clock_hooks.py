"""Decides which hooks the clock calls and when, and how far a failure without training says anything of the job."""

from __future__ import annotations

import dis
import re
import time
from types import CodeType
from typing import Any, Collection, Iterator, NamedTuple

from ..stack import failing_place
from .provenance import attributes_of

ITERATION = ("before_train_iter", "after_train_iter")
EPOCH = ("before_train_epoch", "after_train_epoch", "after_epoch")
VALIDATION = ("before_val", "before_val_epoch", "after_val_epoch", "after_val")
END = ("after_train", "after_run")
# The frameworks' hooks that do the same each time and change no setting. They take part in real steps only.
ROUTINE = re.compile(
    r"(?:Logger|IterTimer|RuntimeInfo|ParamScheduler|Updater|Optimizer|EMA|MeanTeacher|SamplerSeed|EmptyCache"
    r"|SyncBuffers|SyncNorm|Visualization|NumClassCheck|ClassNumCheck|CheckInvalidLoss|MemoryProfiler|EarlyStopping"
    r"|PreciseBN|PrepareProtoBeforeValLoop)Hook$"
)
# Names by which a hook reads what only training gives.
RESULTS = {
    *("outputs", "metrics", "log_buffer", "get_scalar", "log_scalars", "hook_msgs", "grad", "get_lr", "current_lr"),
    *("register_forward_hook", "register_hook", "load", "load_checkpoint", "_load_checkpoint", "val", "val_loop"),
}
LOG_FILES = re.compile(r"scalars\.json|\.log\.json|json_log_path")
OF_CODE = (AttributeError, TypeError, KeyError, NameError, ImportError)
OF_MISSING_RESULT = re.compile(r"NoneType|best|local variable")


class TooSlow(BaseException):
    """Ends a hook's call. The hook's own `except Exception` doesn't catch it."""


class Failure(NamedTuple):
    """`attributes` are the hook's, from before the call."""

    listener: Listener
    event: str
    error: BaseException
    attributes: dict[str, object]


class Listener:
    """One hook's part in one group of events.

    Attributes:
        words: the names and strings in its code.
        moments: the iterations at which it is likely to act, counted from 0.
        pace: when it is called: "always", at its "moments", in "real" steps only, or "never".
        is_known: it is a stock hook that acts at no other moments.
        is_excused: it has failed for want of training, so no failure of it counts.
    """

    def __init__(self, hook: Any, events: tuple[str, ...], moments: Collection[int], is_known: bool) -> None:
        self.hook, self.events, self.moments, self.is_known = hook, events, moments, is_known
        self.name = type(hook).__name__
        self.words = {word for word in _operands(hook) if isinstance(word, str)}
        self.pace = "moments" if is_known else "always"
        self.is_excused = False
        self.seconds = 0.0
        self.started: float | None = None

    def is_due(self, iteration: int) -> bool:
        return self.pace == "always" or (self.pace == "moments" and iteration in self.moments)

    def call(self, event: str, runner: Any, arguments: Any) -> Failure | None:
        attributes = vars(self.hook).copy()
        self.started = started = time.perf_counter()
        try:
            getattr(self.hook, event)(runner, **arguments)
        except (Exception, SystemExit, TooSlow) as error:
            return None if self.is_excused else Failure(self, event, error, attributes)
        finally:
            self.started = None
            self.seconds += time.perf_counter() - started
        return None

    def may_lack_training(self, error: BaseException, trained: Collection[str], has_scores: bool) -> bool:
        """Whether a job that has really trained might not meet this error. A step changes the `trained` attributes."""
        place = failing_place(error)
        words = self.words | set(place[0].f_code.co_names if place else ())
        if isinstance(error, StopIteration) and any("loader" in word for word in words):
            return True  # The dry run has spent an infinite sampler.
        if any(map(LOG_FILES.search, words)) and not isinstance(error, (AttributeError, NameError, ImportError)):
            return True  # The iterations that the clock passes over are not logged.
        if not (words & RESULTS or words.intersection(trained)):
            return False
        is_unset = OF_MISSING_RESULT.search(str(error)) or f"'{self.name}' object has no" in str(error)
        return bool(not isinstance(error, OF_CODE) or is_unset or (isinstance(error, KeyError) and not has_scores))


def is_stock(hook: Any, changed: Collection[str]) -> bool:
    return type(hook).__module__.startswith("mm") and type(hook).__name__ not in changed


def listens_to(hook: Any, events: tuple[str, ...], changed: Collection[str]) -> bool:
    """Whether the clock calls it for these events. `changed` names the hooks that no release has as they are."""
    if events is not END and is_stock(hook, changed) and ROUTINE.search(type(hook).__name__):
        return False
    if events is ITERATION and any(kind.__name__ == "OptimizerHook" for kind in type(hook).__mro__):
        return False  # It is a part of the step.
    general = [re.sub("_train_|_val_", "_", event) for event in events]
    defined = {name for owner in [hook, *_own_classes(hook)] for name in vars(owner)}
    return not defined.isdisjoint([*events, *general, *(f"_{name}" for name in general)])


def likely_moments(hook: Any, iterations: int, epoch_length: int) -> set[int]:
    """The iterations around each number in the hook's settings and code, read as a time from the start or the end."""
    epochs = max(iterations // epoch_length, 1)
    numbers = set(_numbers([*attributes_of(hook).values(), *_operands(hook)], depth=3))

    def around(total: int) -> set[int]:
        counts = {int(number * total if number < 1 else number) for number in numbers if 0 < number <= total}
        counts |= {time for count in counts if count for time in (total - count, total - total % count)}
        return {count + offset for count in {*counts, total} for offset in (-1, 0, 1)}

    ends = {epoch * epoch_length + offset for epoch in around(epochs) for offset in (0, epoch_length - 1)}
    return {moment for moment in around(iterations) | ends if 0 <= moment < iterations}


def _numbers(values: Any, depth: int) -> Iterator[float]:
    for value in values:
        if type(value) in (int, float):
            yield value
        elif depth and isinstance(value, (dict, list, tuple)) and len(value) <= 100:
            yield from _numbers([*value, *value.values()] if isinstance(value, dict) else value, depth - 1)


def _own_classes(hook: Any) -> list[type]:
    """Without the frameworks' base class, whose methods do nothing."""
    kinds = type(hook).__mro__[:-1]
    return [kind for kind in kinds if not (kind.__name__ == "Hook" and kind.__module__.startswith("mm"))]


def _operands(hook: Any) -> Iterator[object]:
    """The names and constants that the hook's methods use, and the values of the globals among them."""
    for kind in _own_classes(hook):
        for member in vars(kind).values():
            function = getattr(member, "__wrapped__", getattr(member, "__func__", member))
            if isinstance(getattr(function, "__code__", None), CodeType):
                yield from _operands_of(function.__code__, function.__globals__)


def _operands_of(code: CodeType, module: Any) -> Iterator[object]:
    for instruction in dis.get_instructions(code):
        operand = instruction.argval
        if isinstance(operand, CodeType):
            yield from _operands_of(operand, module)
        elif isinstance(operand, tuple):
            yield from operand
        elif instruction.opname.startswith(("LOAD_", "STORE_")):
            yield operand
            if instruction.opname == "LOAD_GLOBAL" and type(module.get(operand)) in (int, float):
                yield module[operand]
