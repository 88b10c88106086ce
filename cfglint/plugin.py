"""The API for plugins, and all that the built-in rules use. See docs/plugins.md."""

from .config.node import Node
from .engine.extensions import Annotation, head, reader, transform
from .engine.rules import Problem, rule
from .formats.facts import Defect, Facts, Flag, Source
from .formats.images import Images, ImageStatus, ImageTrait
from .formats.limits import Unreadable
from .frameworks.job import Classes, Dataset, Evaluator, Framework, Head, Job, Split
from .frameworks.labels import Labels
from .guest.values import UNKNOWN
from .results import Evidence, Fix, Location, Severity
from .source.definition import Definition
from .source.rehearsal import Refusal
from .wording import count, listing, near_match, quoted

__all__ = [
    "UNKNOWN",
    "Annotation",
    "Classes",
    "Dataset",
    "Defect",
    "Definition",
    "Evaluator",
    "Evidence",
    "Facts",
    "Fix",
    "Flag",
    "Framework",
    "Head",
    "ImageStatus",
    "ImageTrait",
    "Images",
    "Job",
    "Labels",
    "Location",
    "Node",
    "Problem",
    "Refusal",
    "Severity",
    "Source",
    "Split",
    "Unreadable",
    "count",
    "head",
    "listing",
    "near_match",
    "quoted",
    "reader",
    "rule",
    "transform",
]
