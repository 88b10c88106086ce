"""Tells the parent what is happening as it happens, so that it knows the place even if the process dies."""

from __future__ import annotations

from typing import Any

from ..channel import Channel


class CannotRun(Exception):
    """The dry run can't go on, for a reason that is no fault of the job. `kind` is that of a `Skipped`."""

    def __init__(self, why: str, kind: str = "unfinished") -> None:
        super().__init__(why)
        self.kind = kind


class Reporter:
    """
    Attributes:
        context: the `stage`, and the `split` and `samples` where there are any. Every fault carries it.
        model: once it is built, to name the module at fault.
    """

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.context: dict[str, Any] = {"stage": "import"}
        self.model: Any = None

    def send(self, event: str, **facts: Any) -> None:
        self._channel.send({"event": event, **facts})

    def enter(self, stage: str, **context: Any) -> None:
        self.context = {"stage": stage, **context}
        self.send("stage", **self.context)

    def note(self, text: str) -> None:
        self.send("note", text=text)

    def skip(self, what: str, why: str) -> None:
        self.send("skip", what=what, why=why)

    def fault(self, kind: str, **facts: Any) -> None:
        names = {id(module): name for name, module in self.model.named_modules()} if self.model is not None else {}
        modules = [(names[id(owner)], type(owner).__name__) for owner in facts.pop("owners", ()) if id(owner) in names]
        self.send("fault", kind=kind, **{**self.context, **facts}, modules=modules)
