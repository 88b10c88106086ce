"""The API for plugins, and all that the built-in rules use. See docs/plugins.md."""

from .analysis.doubts import doubt_about
from .analysis.network import network_of
from .analysis.objects import objects_of
from .analysis.scorers import Scorer, scorers_of
from .analysis.trace import trace_of, traces
from .config.node import Node
from .engine.rules import rule
from .guest.observations.clock import StageChange, Timeline
from .guest.observations.gradients import UnusedParameters
from .guest.observations.schedule import MovingAverage, Optimiser, ParameterGroup, Rates, Schedule
from .guest.observations.weights import Load, PartWeights, Resumed, ResumeTurnedOff, UnknownZooName, Weights
from .guest.values import UNKNOWN
from .model.conventions.config import Loops
from .model.conventions.data import DataConventions, MaskLoading
from .model.conventions.evaluation import FaultyLine, Metric, TopK
from .model.conventions.labels import IgnoreKey
from .model.conventions.losses import ClassLosses, LossFault, PixelLosses
from .model.conventions.network import AngleSetting, Needs
from .model.conventions.pipeline import BatchAugments, PipelineConventions, Target
from .model.description import Description
from .model.effect import Effect
from .model.extensions import Annotation, head, reader, transform
from .model.facts import Defect, Facts, Flag
from .model.features import Features, Intake, Joint, Network, StrideList, Widths
from .model.images import Images, ImageStatus, ImageTrait
from .model.job import Classes, Dataset, Evaluator, Framework, Head, Job, Records, Script, Split
from .model.labels import Labels
from .model.objects import Limit, Magnification, Matcher, Objects
from .model.problem import Problem
from .model.semantic_maps import SemanticMaps
from .model.sources import MaskSource, Source
from .model.trace import Shapes, State, Step, Trace
from .readers.limits import Unreadable
from .results import Evidence, Fix, Location, Severity
from .source.definition import Definition, Signature
from .source.installation import Installation, Requirement
from .source.rehearsal import Refusal
from .source.syntax import SyntaxFault
from .system.in_flight import each as each_file
from .wording import count, listing, near_match, quoted

__all__ = [
    "UNKNOWN",
    "AngleSetting",
    "Annotation",
    "BatchAugments",
    "ClassLosses",
    "Classes",
    "DataConventions",
    "Dataset",
    "Defect",
    "Definition",
    "Description",
    "Effect",
    "Evaluator",
    "Evidence",
    "Facts",
    "FaultyLine",
    "Features",
    "Fix",
    "Flag",
    "Framework",
    "Head",
    "IgnoreKey",
    "ImageStatus",
    "ImageTrait",
    "Images",
    "Installation",
    "Intake",
    "Job",
    "Joint",
    "Labels",
    "Limit",
    "Load",
    "Location",
    "Loops",
    "LossFault",
    "Magnification",
    "MaskLoading",
    "MaskSource",
    "Matcher",
    "Metric",
    "MovingAverage",
    "Needs",
    "Network",
    "Node",
    "Objects",
    "Optimiser",
    "ParameterGroup",
    "PartWeights",
    "PipelineConventions",
    "PixelLosses",
    "Problem",
    "Rates",
    "Records",
    "Refusal",
    "Requirement",
    "ResumeTurnedOff",
    "Resumed",
    "Schedule",
    "Scorer",
    "Script",
    "SemanticMaps",
    "Severity",
    "Shapes",
    "Signature",
    "Source",
    "Split",
    "StageChange",
    "State",
    "Step",
    "StrideList",
    "SyntaxFault",
    "Target",
    "Timeline",
    "TopK",
    "Trace",
    "UnknownZooName",
    "Unreadable",
    "UnusedParameters",
    "Weights",
    "Widths",
    "count",
    "doubt_about",
    "each_file",
    "head",
    "listing",
    "near_match",
    "network_of",
    "objects_of",
    "quoted",
    "reader",
    "rule",
    "scorers_of",
    "trace_of",
    "traces",
    "transform",
]
