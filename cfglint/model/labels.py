"""What a dataset class and its pipeline make of the facts: the labels that reach the model."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .facts import Facts

NO_LABEL = -(2**62)


@dataclass(frozen=True)
class Labels:
    """
    Attributes:
        of_value: the label that each of `facts.values` becomes; None if the dataset drops it.
        names: what each label really stands for, which may differ from the configured classes; None if nothing says.
        dropped: the rows that the loader discards, by reason, apart from those whose value has no label.
        ignored: the rows that it keeps only as regions to ignore, by reason.
        filtered: the samples that it leaves out, by reason.
        unwanted: the samples that the config asks it to leave out, as with `indices`; None if there are none.
        misread: the values that a fault of the installed release gives another label, and the label that was meant.
        void: the label that means "ignore this pixel" to whatever reads this split.
        exact: False if something on the way, such as an unknown transform, may change the labels again.
    """

    facts: Facts
    of_value: list[int | None]
    names: tuple[str, ...] | None = None
    dropped: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    ignored: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    filtered: dict[str, NDArray[np.bool_]] = field(default_factory=dict)
    void: int | None = None
    exact: bool = True
    unwanted: NDArray[np.bool_] | None = None
    misread: dict[int, int] = field(default_factory=dict)

    @cached_property
    def label(self) -> NDArray[np.int64]:
        """Each row's label, or NO_LABEL."""
        return np.array([NO_LABEL if label is None else label for label in self.of_value], np.int64)[self.facts.value]

    @cached_property
    def selected(self) -> NDArray[np.bool_]:
        """Which rows have a label, whatever becomes of them."""
        return np.array([label is not None for label in self.of_value], bool)[self.facts.value]

    @cached_property
    def kept_samples(self) -> NDArray[np.bool_]:
        """Which samples the dataset holds."""
        kept = np.ones(len(self.facts.images), bool) if self.unwanted is None else ~self.unwanted
        for samples in self.filtered.values():
            kept &= ~samples
        return kept

    @cached_property
    def loaded(self) -> NDArray[np.bool_]:
        """Which rows the dataset holds, ignored ones included."""
        rows: NDArray[np.bool_] = self.facts.rows_of(self.kept_samples) & self.selected
        for dropped in self.dropped.values():
            rows &= ~dropped
        return rows

    @cached_property
    def targets(self) -> NDArray[np.bool_]:
        """Which rows are learned or scored."""
        rows = self.loaded.copy() if self.void is None else self.loaded & (self.label != self.void)
        for ignored in self.ignored.values():
            rows &= ~ignored
        return rows

    def counts(self, rows: NDArray[np.bool_] | None = None) -> dict[int, int]:
        """How many units each label has among these rows, or among the targets."""
        rows = self.targets if rows is None else rows
        is_every_row = isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all()
        totals = self._totals_of_all if is_every_row else self._totals(rows)
        counts: dict[int, int] = {}
        for label, total in zip(self.of_value, totals):
            if label is not None and total:
                counts[label] = counts.get(label, 0) + int(total)
        return dict(sorted(counts.items()))

    @cached_property
    def _totals_of_all(self) -> list[float]:
        return self._totals(slice(None))

    def _totals(self, rows: NDArray[np.bool_] | slice) -> list[float]:
        amounts = None if self.facts.amount is None else self.facts.amount[rows]
        return list(np.bincount(self.facts.value[rows], amounts).tolist())
