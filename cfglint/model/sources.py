"""What to read: a class for each reader, whose fields are that reader's settings."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Callable, ClassVar, Literal, Mapping

if TYPE_CHECKING:
    from ..source.extension import Extension


@dataclass(frozen=True)
class Source:
    """Sources with the same `repr` are read once, and share an entry in the cache.

    Attributes:
        reader: the reader's name, such as "coco".
        path: the file or folder to start from.
        plugin: the plugin's reader, where one reads it.
    """

    reader: ClassVar[str]
    # The fields that name a file or a folder.
    path_fields: ClassVar[tuple[str, ...]] = ("path",)

    path: str
    plugin: Extension | None = field(default=None, repr=False)

    @property
    def paths(self) -> list[object]:
        """The value of each field that may name a file or a folder."""
        return [getattr(self, name) for name in self.path_fields]

    def moved(self, move: Callable[[str], str]) -> Source:
        """The same source, with `move` applied to each of its paths."""
        return replace(self, **{name: _moved(getattr(self, name), move) for name in self.path_fields})  # type: ignore[arg-type]


def _moved(value: object, move: Callable[[str], str]) -> object:
    if isinstance(value, Mapping):
        return {key: _moved(item, move) for key, item in value.items()}
    return move(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class CocoSource(Source):
    """A COCO JSON file.

    Attributes:
        naming: how images are named, if not by `file_name`: "lvis0.5", "lvis1" or "objects365v2".
        has_segments: the file is panoptic, and a row is a segment.
    """

    reader = "coco"

    naming: str | None = None
    has_segments: bool = False


@dataclass(frozen=True)
class PanopticSource(Source):
    """A COCO panoptic JSON file, and its PNGs.

    Attributes:
        masks: the folder of the PNGs. Without it, only the JSON is read.
        swap: the text to replace in an image's name, and its replacement, to get the name of its PNG.
    """

    reader = "coco_panoptic"
    path_fields = ("path", "masks")

    masks: str | None = None
    swap: tuple[str, str] = (".jpg", ".png")


@dataclass(frozen=True)
class VocSource(Source):
    """A Pascal VOC split file, or a folder of XML files.

    Attributes:
        xml_folder: where the XML files of a split file are; None if `path` is that folder.
        images_by_folder: an image is in the folder that its XML names, as in WIDER FACE.
    """

    reader = "voc"
    path_fields = ("path", "xml_folder")

    xml_folder: str | None = None
    images_by_folder: bool = False


@dataclass(frozen=True)
class DotaSource(Source):
    """A folder of DOTA label files.

    Attributes:
        image_suffix: what follows a label file's stem in the name of its image.
        samples: which of the folder's files give the samples. Images give samples without labels.
    """

    reader = "dota"

    image_suffix: str = ".png"
    samples: Literal["labels", "images", "labels, else images"] = "labels"


@dataclass(frozen=True)
class YoloSource(Source):
    """One split of a YOLO dataset: a folder, a list of images or one image.

    Attributes:
        more: further such paths of the split.
        names: its classes; empty if a file of names may lie near it.
        is_described: a YAML file names it, so `path` leads to images, whose labels are where Ultralytics looks.
        has_keypoints: whatever follows a box on its line is keypoints.
    """

    reader = "yolo"

    more: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    is_described: bool = False
    has_keypoints: bool = False


@dataclass(frozen=True)
class LabelMeSource(Source):
    """A folder of LabelMe's JSON files, or one of them."""

    reader = "labelme"


@dataclass(frozen=True)
class CvatSource(Source):
    """CVAT's own XML file, of images or of a video's tracks."""

    reader = "cvat"


@dataclass(frozen=True)
class MaskSource(Source):
    """Segmentation masks, and the images that they belong to.

    Attributes:
        masks: the folder of the masks. None if `path` is that folder, and every picture in it is a mask.
        image_suffix, mask_suffix: what follows a sample's name in its two files.
        is_listed: `path` is a split file of such names, and not the folder of the images.
        replaces_every_suffix: every `image_suffix` in an image's name is swapped, and not only the last.
        decoder: the job's. For "cv2", a set pixel of a 1-bit mask is 255.
    """

    reader = "masks"
    path_fields = ("path", "masks")

    masks: str | None = None
    image_suffix: str = ""
    mask_suffix: str = ""
    is_listed: bool = False
    replaces_every_suffix: bool = False
    decoder: str = "pillow"


@dataclass(frozen=True)
class ClassFolderSource(Source):
    """A folder that holds a folder of images for each class.

    Attributes:
        extensions: those of the files that count; None for every kind of image.
        is_labelled: False if the images are only listed, and nothing has a label.
    """

    reader = "class_folders"

    extensions: tuple[str, ...] | None = None
    is_labelled: bool = True


@dataclass(frozen=True)
class LabelListSource(Source):
    """A list with a name and a label on each line, or only a name if it is not `is_labelled`."""

    reader = "label_list"

    is_labelled: bool = True


@dataclass(frozen=True)
class BoxListSource(Source):
    """A list with a name, a count and that many labelled boxes on each line."""

    reader = "box_list"


@dataclass(frozen=True)
class DataListSource(Source):
    """mmengine's own annotation file.

    Attributes:
        rows: what gives a row. "labels" is each `gt_label`, or else each class in `gt_score` above 0. "instances" is
            each of an image's boxes. "tasks" is each label in a `gt_label` that maps tasks to labels.
        allows_any_label: a `gt_label` that is no whole number is passed over, since the project's code may know it.
        needs_metainfo: False if the file may lack it.
    """

    reader = "data_list"

    rows: Literal["labels", "instances", "tasks"] = "labels"
    allows_any_label: bool = False
    needs_metainfo: bool = True


@dataclass(frozen=True)
class PluginSource(Source):
    """A file or folder that `plugin` reads.

    Attributes:
        code: changes with the plugin's code, so that the cache sees an edit.
        arguments: the keywords to call it with.
        masks: what the masks that it names are joined to.
    """

    reader = "plugged"
    path_fields = ("path", "arguments", "masks")

    code: str = ""
    arguments: Mapping[str, object] = field(default_factory=dict)
    masks: str = ""
