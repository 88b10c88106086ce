"""Tells the parent what is happening as it happens, so that it knows the place even if the process dies."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

from ..channel import Channel
from ..protocol import Moment, Note, Sample, Skip, Stage, Stopped
from ..wire import Message

if TYPE_CHECKING:
    from ..protocol import StageName, StopKind


class CannotRun(Exception):
    """The dry run can't go on, for a reason that is no fault of the job."""

    def __init__(self, why: str, kind: StopKind = "unfinished") -> None:
        super().__init__(why)
        self.message = Stopped(why, kind)


class CannotDrive(BaseException):
    """The script won't train this config under the dry run. A script's own `except Exception` doesn't catch it."""


class Reporter:
    """
    Attributes:
        stage: where the job is now. Every fault carries it.
        moment: how far the clock has moved the job; None at its start.
        model: once it is built, to name the module at fault.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.stage = Stage()
        self.moment: Moment | None = None
        self.model: Any = None

    def send(self, message: Message) -> None:
        self._channel.send(message)

    def enter(
        self, name: StageName, split: str | None = None, samples: Sequence[Sample] = (), is_last_batch: bool = False
    ) -> None:
        self.stage = Stage(name, split, samples, is_last_batch, self.moment)
        self.send(self.stage)

    def note(self, text: str) -> None:
        self.send(Note(text))

    def skip(self, what: str, why: str) -> None:
        self.send(Skip(what, why))
