"""Spares the dry run some slow work of the frameworks' that has no bearing on the job."""

from __future__ import annotations

import ast
import inspect
import sys
from typing import Any

from ..importing import when_imported


def cut_overheads() -> None:
    _find_modules_by_name()
    when_imported("yapf.yapflib.yapf_api", _skip_layout)


def _find_modules_by_name() -> None:
    """Each registry asks for the module of a frame, for which `inspect` resolves the path of every module there is."""
    search = inspect.getmodule

    def getmodule(thing: Any, *args: Any, **kwargs: Any) -> Any:
        if inspect.isframe(thing):
            module = sys.modules.get(thing.f_globals.get("__name__", ""))
            if getattr(module, "__file__", None) == thing.f_code.co_filename:
                return module
        return search(thing, *args, **kwargs)

    inspect.getmodule = getmodule  # type: ignore[assignment]


def _skip_layout(yapf: Any) -> None:
    """A job lays its config out several times, in seconds each. Text or arguments that yapf refuses still reach it."""
    lay_out = yapf.FormatCode

    def check_only(text: str, *args: Any, **kwargs: Any) -> Any:
        try:
            ast.parse(text)
        except SyntaxError:
            return lay_out(text, *args, **kwargs)
        lay_out("pass\n", *args, **kwargs)
        return text, False

    yapf.FormatCode = check_only
