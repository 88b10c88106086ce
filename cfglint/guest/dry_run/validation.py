"""Validates on a few samples, and tries a crash again without each thing that the dry run did differently.

Those are an inserted prediction, weights that haven't been trained, and a subset of the split.
"""

from __future__ import annotations

import contextlib
import linecache
import sys
import time
from types import FrameType
from typing import Any, Callable, Iterator, NamedTuple, NoReturn

from ..protocol import Stage
from ..stack import Place, failing_place, origin
from .excuses import first_line
from .predictions import EVERY_LABEL, Insertion, calmed, keep_weak_detections
from .reporter import CannotRun, Reporter
from .trainer import Trainer

WHOLE_SPLIT_SECONDS = 30
# These give a result for any part of a split. Others may need all of it, as Cityscapes' and panoptic metrics do.
SCORE_ANY_SUBSET = {
    *("CocoMetric", "LVISMetric", "VOCMetric", "IoUMetric", "Accuracy", "SingleLabelMetric", "MultiLabelMetric"),
    *("AveragePrecision", "CocoDataset", "VOCDataset", "CustomDataset", "BaseDataset", "MultiLabelDataset"),
}
OF_VALUES = (RuntimeError, ValueError, AssertionError, IndexError, ArithmeticError)


class Failure(NamedTuple):
    error: BaseException
    stage: Stage
    seconds: float


class Validation:
    """
    Args:
        load: gives the batch that holds these positions.
        seconds: the time that is left for the dry run.
    """

    def __init__(self, trainer: Trainer, reporter: Reporter, load: Callable[[list[Any]], Any], seconds: float) -> None:
        self._trainer, self._reporter, self._load, self._seconds = trainer, reporter, load, seconds
        self._split = trainer.scoring_split

    def run(self, batches: list[list[Any]], may_take_all: bool) -> None:
        """Raises what the job would meet too."""
        failure = self._failure_on(batches)
        if failure and self._may_come_from_subset(batches, failure):
            failure = self._on_whole_split(batches, failure, may_take_all)
        if failure:
            self._blame_job(failure)

    def _failure_on(self, batches: list[list[Any]]) -> Failure | None:
        """A failure that comes neither from the inserted prediction nor from untrained weights."""
        failure = self._try_every_label(batches)
        if failure and isinstance(failure.error, OF_VALUES):
            return self._with_calm_outputs(batches, failure)
        return failure

    def _try(self, batches: list[list[Any]], insertion: Insertion) -> Failure | None:
        reporter, started = self._reporter, time.perf_counter()
        reporter.enter("validate", split=self._split)
        try:
            self._trainer.score(batches, self._load, lambda: reporter.enter("evaluate", split=self._split), insertion)
        except CannotRun:
            raise
        except (Exception, SystemExit) as error:
            if reporter.stage.name == "load" or "CUDA" in str(error):  # No other try would say more.
                raise
            return Failure(error, reporter.stage, time.perf_counter() - started)
        return None

    def _blame_job(self, failure: Failure) -> NoReturn:
        self._reporter.enter(failure.stage.name, failure.stage.split, failure.stage.samples)
        raise failure.error

    def _try_every_label(self, batches: list[list[Any]]) -> Failure | None:
        """The failure that remains on the model's own predictions, if there is one."""
        insertion = Insertion(EVERY_LABEL)
        failure = self._try(batches, insertion)
        if not failure or not insertion.is_made:
            return failure
        if not self._try(batches, Insertion(1)):  # So the prediction's form is right, and one of its labels is not.
            self._blame_job(failure)
        keep_weak_detections(self._trainer.model)
        own = self._try(batches, Insertion(0))
        if not own:
            why = f"the evaluator takes the model's own, but not one that cfglint made ({first_line(failure.error)})"
            self._reporter.skip("a prediction with every label", why)
        return own

    def _with_calm_outputs(self, batches: list[list[Any]], failure: Failure) -> Failure | None:
        """The failure that remains. The first stands unless its line does its work on other values of its shapes."""
        place = failing_place(failure.error)
        if place is None:
            return failure
        with calmed(self._trainer.model), _visits_to(place) as visits:
            calm = self._try_every_label(batches)
        again = failing_place(calm.error) if calm else None
        if not visits or (again and again[0].f_code is place[0].f_code):
            return failure
        why = f"untrained weights give outputs that the job can't process ({first_line(failure.error)})"
        if calm and isinstance(calm.error, OF_VALUES):
            self._reporter.skip("the dry run's validation", why)
            return None
        self._reporter.note(f"validated on constant outputs, since {why}")
        return calm

    def _may_come_from_subset(self, batches: list[list[Any]], failure: Failure) -> bool:
        if failure.stage.name != "evaluate" or sum(map(len, batches)) >= len(self._trainer.scoring_loader.dataset):
            return False
        metrics = self._trainer.metrics()
        if not all(kind.__name__ in SCORE_ANY_SUBSET and _is_of_framework(kind) for kind in metrics):
            return True
        may_be_changed = any(origin(sys.modules[kind.__module__].__file__ or "") == "project" for kind in metrics)
        return may_be_changed and isinstance(failure.error, AssertionError)  # As when a fork counts its results.

    def _on_whole_split(self, batches: list[list[Any]], failure: Failure, may_take_all: bool) -> Failure | None:
        loader = self._trainer.scoring_loader
        is_stock = all(map(_is_of_framework, self._trainer.metrics()))
        allowed = WHOLE_SPLIT_SECONDS if is_stock else max(WHOLE_SPLIT_SECONDS, self._seconds / 2)
        if may_take_all and failure.seconds * len(loader.dataset) / sum(map(len, batches)) <= allowed:
            return self._failure_on([list(batch) for batch in loader.batch_sampler])
        why = f"the evaluator may need the whole split; on a part it gave {first_line(failure.error)}"
        if not is_stock:
            raise CannotRun(f"{why}; raise --dry-run-timeout to give it all")
        self._reporter.skip("the dry run's metrics", why)
        return None


def _is_of_framework(kind: type) -> bool:
    return kind.__module__.startswith("mm")


@contextlib.contextmanager
def _visits_to(place: Place) -> Iterator[list[int]]:
    """Yields a list that grows each time that the line runs. For a `raise`, any line of its function counts."""
    code, line = place[0].f_code, place[1]
    is_raise = linecache.getline(code.co_filename, line).lstrip().startswith("raise")
    visits: list[int] = []

    def trace(frame: FrameType, event: str, argument: object) -> Any:
        if frame.f_code is not code:
            return None
        if event == "line" and (is_raise or frame.f_lineno == line):
            visits.append(frame.f_lineno)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield visits
    finally:
        sys.settrace(before)
