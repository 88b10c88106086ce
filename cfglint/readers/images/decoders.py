"""What the job's image decoder makes of the files on which decoders differ. The releases are those of PyPI's wheels."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from ...model.images import Images, ImageStatus, ImageTrait

# The first OpenCV that applies an orientation that is stored so. None applies it after a stray "Exif" prefix.
NEVER = (99,)
APPLIED_FROM: dict[ImageTrait, tuple[int, ...]] = {
    ImageTrait.EXIF_IN_PNG: (4, 5, 5),
    ImageTrait.EXIF_AFTER_XMP: (4, 13),
    ImageTrait.EXIF_IN_WEBP: (4, 13),
    ImageTrait.EXIF_WITH_PREFIX: NEVER,
}
REFUSES_CUT_JPEG_FROM = (4, 11)
HAS_GIF_CODE_FROM, READS_GIF_FROM = (4, 11), (4, 12)
# An OpenCV of unknown release is taken to lie between these.
OLDEST_LIKELY, NEWEST_LIKELY = (4, 5, 5), (98,)


@dataclass(frozen=True)
class Decoder:
    """
    Attributes:
        backend: mmcv's name for it, such as "cv2" or "pillow"; None for a loader that cfglint doesn't know.
        opencv: the version in the training environment, if that is known.
        converts: it asks for 8-bit colour or grey, and not for the file as it is.
    """

    backend: str | None
    opencv: str | None
    converts: bool

    def __str__(self) -> str:
        return "Pillow" if self.backend == "pillow" else f"OpenCV {self.opencv or ''}".strip()

    def is_at_least(self, release: tuple[int, ...]) -> bool | None:
        """Whether its OpenCV is this release or a later one. None if that depends on a version that isn't known."""
        if self.opencv:
            return tuple(map(int, re.findall(r"\d+", self.opencv))) >= release
        return None if OLDEST_LIKELY < release < NEWEST_LIKELY else release <= OLDEST_LIKELY


def as_decoded(images: Images, decoder: Decoder) -> Images:
    """The images with this decoder's statuses and orientations. What depends on an unknown release is UNKNOWN."""
    status, orientation = images.status.copy(), images.orientation.copy()

    def set_status(trait: ImageTrait, new: ImageStatus) -> None:
        status[images.trait == trait] = new

    if decoder.backend == "pillow":
        set_status(ImageTrait.CUT_SHORT, ImageStatus.UNREADABLE)
        set_status(ImageTrait.GIF, ImageStatus.OK)
        return replace(images, status=status, decoder=str(decoder))
    if decoder.backend == "cv2":
        set_status(ImageTrait.MANY_BANDS, ImageStatus.UNREADABLE)
        if decoder.converts:
            set_status(ImageTrait.DEEP_SAMPLES, ImageStatus.UNREADABLE)
        if decoder.is_at_least(REFUSES_CUT_JPEG_FROM):
            set_status(ImageTrait.CUT_SHORT, ImageStatus.UNREADABLE)
        if decoder.is_at_least(READS_GIF_FROM):
            set_status(ImageTrait.GIF, ImageStatus.OK)
        elif decoder.is_at_least(HAS_GIF_CODE_FROM) is False:
            set_status(ImageTrait.GIF, ImageStatus.UNREADABLE)
    for trait, release in APPLIED_FROM.items():
        samples, is_applied = np.flatnonzero(images.trait == trait), decoder.is_at_least(release)
        if is_applied is None:
            status[samples[status[samples] == ImageStatus.OK]] = ImageStatus.UNKNOWN
        if not is_applied:
            orientation[samples] = 1
    return replace(images, status=status, orientation=orientation, decoder=str(decoder))
