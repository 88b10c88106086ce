"""What the images' headers say."""

from __future__ import annotations

import enum
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .facts import make_read_only

ALONE = -1


class ImageStatus(enum.IntEnum):
    """
    Attributes:
        UNKNOWN: a file of a kind that cfglint doesn't read, and that the job's loader still may.
        TRUNCATED: a JPEG that is cut short. It stays so only where the job's decoder may fill in the rest.
    """

    OK = 0
    MISSING = 1
    EMPTY = 2
    UNREADABLE = 3
    UNKNOWN = 4
    TRUNCATED = 5


class ImageTrait(enum.IntEnum):
    """What makes decoders, or their releases, differ on a file.

    Attributes:
        CUT_SHORT: a JPEG without its end, and without padding that a decoder may take for the rest.
        DEEP_SAMPLES: a TIFF of over 16 bits a sample, such as float32 or int32.
        MANY_BANDS: a TIFF of over four bands.
    """

    NONE = 0
    CUT_SHORT = 1
    DEEP_SAMPLES = 2
    MANY_BANDS = 3
    GIF = 4
    EXIF_IN_PNG = 5
    EXIF_AFTER_XMP = 6
    EXIF_IN_WEBP = 7
    EXIF_WITH_PREFIX = 8


@dataclass(frozen=True)
class Images:
    """One entry for each sample. `sizes` are width and height as stored, before any EXIF `orientation` (1 to 8).

    A dataset's `status` and `orientation` are as its loader has them. `decoder` names that loader's library, where
    any file has an `ImageTrait`. `trait` holds those bits, and `channels` are as stored. The arrays are read-only.

    Attributes:
        is_blank: whether it is known to be all one colour. Only a file that was decoded, or a copy of one, can be.
        content: a number that samples with the same bytes share, throughout the job; -1 for one that has no such twin.
        file: among those with a twin, a number that the paths and links to one file share; else -1.
    """

    status: NDArray[np.int32]
    sizes: NDArray[np.int32]
    channels: NDArray[np.int32]
    orientation: NDArray[np.int32]
    trait: NDArray[np.int32]
    is_blank: NDArray[np.bool_]
    content: NDArray[np.int32]
    file: NDArray[np.int32]
    decoder: str = "OpenCV"

    def __post_init__(self) -> None:
        make_read_only(self)

    @property
    def upright_sizes(self) -> NDArray[np.int32]:
        """The sizes after a loader has applied the orientation."""
        return np.where((self.orientation >= 5)[:, None], self.sizes[:, ::-1], self.sizes)
