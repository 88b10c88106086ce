"""What the trial needs from either generation of runner."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from .clock_loops import Loop
    from .predictions import Insertion
    from .schedule_runners import StandIn


class Trainer(ABC):
    """A job that is built and ready for its first step.

    Attributes:
        model: without any parallel wrapper.
        train_loader, scoring_loader: the job's own; None where it has none, or ends before it would use it.
        scoring_split: "val", or "test" for a config that only tests.
        syncs_norms: whether a launcher would turn its BatchNorms into SyncBN.
        can_backpropagate: False for a model that steps several optimisers itself.
        stand_in: on which to step its schedulers; None if it doesn't train.
        loop: its training loop, for the clock; None if it has none of a known kind.
    """

    model: Any
    train_loader: Any = None
    scoring_loader: Any = None
    scoring_split = "val"
    syncs_norms = False
    can_backpropagate = False
    stand_in: StandIn | None = None
    loop: Loop | None = None

    @abstractmethod
    def step(self, batch: Any) -> dict[str, object]:
        """Forward, loss, backward and step, with the hooks around them. Returns what would be logged."""

    @abstractmethod
    def backpropagate(self, batch: Any) -> None:
        """Forward, loss and backward alone, with no hook and no update."""

    @abstractmethod
    def score(
        self,
        batches: list[list[Any]],
        load: Callable[[list[Any]], Any],
        loaded_all: Callable[[], None],
        insertion: Insertion,
    ) -> None:
        """Predict these batches of indices, evaluate them, and call the hooks that read the result.

        It can be called again after it fails.
        """

    @abstractmethod
    def metrics(self) -> list[type]:
        """The classes whose code computes the metrics."""


class Subset:
    """Stands in for a data loader, with only some of its batches."""

    def __init__(
        self, loader: Any, batches: list[list[Any]], load: Callable[[list[Any]], Any], loaded_all: Callable[[], None]
    ) -> None:
        self._loader, self._load, self._loaded_all = loader, load, loaded_all
        self._batches = batches

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Any:
        yield from map(self._load, self._batches)
        self._loaded_all()
