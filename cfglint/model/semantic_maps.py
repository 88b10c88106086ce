"""The maps of a detector's semantic branch."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..config.node import Node
    from .facts import Facts


@dataclass(frozen=True)
class SemanticMaps:
    """The maps that a pipeline loads beside the boxes: one for each image, of one label for each pixel.

    Attributes:
        folder, node: where they are, and the key that says so.
        suffix: what takes the place of the extension in an image's name.
        decoder: the loader's, such as "cv2".
        zero_becomes: the label that the loader gives to 0, as it lowers the others by one; None if it doesn't.
        facts: those of masks, with the samples of the dataset's own facts. None until they are read.
    """

    folder: str
    node: Node
    suffix: str
    decoder: str
    zero_becomes: int | None = None
    facts: Facts | None = field(default=None, repr=False)

    def file_of(self, image: str) -> str:
        """Returns the path of an image's map."""
        return os.path.join(self.folder, image.rsplit(".", 1)[0] + self.suffix)

    def label_of(self, value: int) -> int:
        """Returns what the loader makes of a pixel's value."""
        if self.zero_becomes is None:
            return value
        return self.zero_becomes if value in (0, self.zero_becomes) else value - 1
