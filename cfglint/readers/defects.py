"""Collects the flaws that a reader meets."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Sequence

from ..model.facts import Defect

EXAMPLES_KEPT = 5


class Defects:
    """The flaws so far, starting with any that are given. `found` gives them as `Facts` holds them."""

    def __init__(self, *earlier: Defect) -> None:
        self.counts = Counter({defect.kind: defect.count for defect in earlier})
        self._of_kind = {
            defect.kind: replace(defect, examples=[*defect.examples], samples=[*defect.samples], rows=[*defect.rows])
            for defect in earlier
        }

    def add(
        self,
        kind: str,
        file: str,
        example: str,
        line: int | None = None,
        sample: int | None = None,
        row: int | None = None,
    ) -> None:
        defect = self._of_kind.get(kind) or self._of_kind.setdefault(kind, Defect(kind, file, line))
        self.counts[kind] += 1
        if len(defect.examples) < EXAMPLES_KEPT:
            defect.examples.append(example)
        if sample is not None:
            defect.samples.append(sample)
        if row is not None:
            defect.rows.append(row)

    def add_rows(self, kind: str, file: str, rows: Sequence[int], examples: Sequence[str]) -> None:
        """Add an instance for each row. `examples` describes the first few."""
        defect = self._of_kind.get(kind) or self._of_kind.setdefault(kind, Defect(kind, file))
        self.counts[kind] += len(rows)
        defect.examples.extend(examples[: EXAMPLES_KEPT - len(defect.examples)])
        defect.rows.extend(rows)

    def samples(self, kind: str) -> list[int]:
        return self._of_kind[kind].samples if kind in self._of_kind else []

    def rows(self, kind: str) -> list[int]:
        return self._of_kind[kind].rows if kind in self._of_kind else []

    def found(self) -> dict[str, Defect]:
        return {kind: replace(defect, count=self.counts[kind]) for kind, defect in self._of_kind.items()}
