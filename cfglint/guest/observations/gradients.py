"""The parameters that DistributedDataParallel would wait for in vain."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Sequence

from . import Observation

if TYPE_CHECKING:
    from typing import Literal

    from ..protocol import Built

    Batches = Literal["all", "some", "reduced", "empty"]


@dataclass(frozen=True)
class UnusedParameters(Observation):
    """Parameters that are trainable when the model is wrapped, and get no gradient in a step.

    There is none for a job whose wrapper allows that, or that is known to have no wrapper.

    Attributes:
        names: their names in the model.
        frozen: those of them that were frozen after the model was wrapped.
        parts: the parts of the model that hold them, as far as the config has those.
        batches: in which they get none. "all" that were tried; "some" of those that the job draws; "reduced" batches,
            in each of which other parameters do so too; or an "empty" one, whose images have no objects.
        is_wrapped: whether the job had a launcher, and asked for the wrapper.
        has_static_graph: whether the wrapper has `static_graph`, which allows only those that the first step leaves.
        chance: that a batch is an empty one; 1 for the other kinds.
        time: the iterations that are done by then; 0 at the start of the job.
        moment: that time in words; empty at the start of the job.
    """

    names: Sequence[str]
    frozen: Sequence[str]
    parts: Sequence[Built]
    batches: Batches
    is_wrapped: bool
    has_static_graph: bool = False
    chance: float = 1.0
    time: int = 0
    moment: str = ""

    @property
    def may_follow_targets(self) -> bool:
        """Whether a head may have left them all out because none of its predictions matched an object."""
        return self.batches != "empty" and not self.frozen and all("head" in name for name in self.names)
