"""The ways to change one value from a JSON or YAML config. New values are written as JSON, which YAML includes."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator

import yaml

from ..config.loader import Config
from ..results import KeyPath
from .goal import ABSENT, is_known, value_at
from .rendering import nested


class DocumentEdits:
    def __init__(self, config: Config, goal: dict[str, Any]) -> None:
        self._goal = goal
        self._text = config.source()
        self._root = yaml.compose(self._text.replace("\t", " "), Loader=yaml.SafeLoader)

    def candidates(self, path: KeyPath) -> Iterator[str]:
        for depth in range(len(path), 0, -1):
            value = value_at(self._goal, path[:depth])
            if value is not ABSENT and is_known(value):
                yield from self._assignments(self._root, path[:depth], value)
                if isinstance(value, dict):
                    yield from self._assignments(self._root, path[:depth], {"_delete_": True, **value})

    def _assignments(self, node: Any, path: KeyPath, value: Any) -> Iterator[str]:
        if not path:
            start, end = node.start_mark.index, node.end_mark.index
            if "#" not in self._text[start:end]:
                yield self._splice(start, start + len(self._text[start:end].rstrip()), _json(value))
            return
        is_mapping = isinstance(node, yaml.MappingNode)
        children = {key.value: item for key, item in node.value} if is_mapping else dict(enumerate(node.value))
        if path[0] in children and not isinstance(node, yaml.ScalarNode):
            yield from self._assignments(children[path[0]], path[1:], value)
        elif is_mapping and all(isinstance(key, str) for key in path):
            yield self._insertion(node, str(path[0]), _json(nested(path[1:], value)))

    def _insertion(self, mapping: Any, key: str, value: str) -> str:
        if not mapping.value:
            return self._splice(mapping.end_mark.index - 1, mapping.end_mark.index - 1, f"{_json(key)}: {value}")
        last = mapping.value[-1][0].start_mark
        line_start = re.search(r"\r?\n[ \t]*$", self._text[: last.index])
        if mapping.flow_style:
            return self._splice(last.index, last.index, f"{_json(key)}: {value},{line_start[0] if line_start else ' '}")
        newline = "\r\n" if "\r\n" in self._text else "\n"
        return self._splice(last.index, last.index, f"{key}: {value}{newline}{' ' * last.column}")

    def _splice(self, start: int, end: int, new: str) -> str:
        return self._text[:start] + new + self._text[end:]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
