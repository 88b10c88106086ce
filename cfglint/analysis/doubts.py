"""Finds the changed or unknown code on which a claim about some keys of the config rests.

A claim rests on the classes at and above its keys, on the parts that feed those, and on the functions that build them.
Of their changes, only those count that touch one of the keys, or what the claim's subject is about.
"""

from __future__ import annotations

import re
from typing import Callable, Iterable, Iterator
from weakref import WeakKeyDictionary

from ..config.node import Node
from ..model.extensions import extension_for
from ..model.job import Dataset, Job
from ..model.problem import Subject
from ..results import KeyPath
from ..source.changes import CONSTRUCTOR, Change, changes_in_class, changes_in_function, frameworks_imported

# Members that no claim rests on. Class names and palettes are read from the source as it stands.
INERT = re.compile(
    r"__repr__|show|onnx|dummy|init_weights|aug_test|^async_|^train$|freeze|state_dict|checkpoint|print_log|logger"
    r"|CLASSES|PALETTE|METAINFO|^get_classes$|^get_palette$|^dataset_aliases$"
)
PREDICTS = re.compile(r"test|predict|inference|get_bboxes|get_seg_masks|post_process|val_step")
SCORES = re.compile(r"eval|metric|^process$|results2|format_results|_2json|get_gt_")
TRAINS = re.compile(r"train|loss|target|^forward$")
LABELS = re.compile(r"label|^gt_(semantic_)?se[gm]|^target$|^cat_ids$|^num_classes$|^cls_out_channels$|^ignore_index$")
SAMPLE = re.compile(r"^(packed_)?results?$|^(img|image)s?$")
SERVES_SAMPLES = re.compile(r"^__getitem__$|^prepare_")
FEATURE_KEYS = re.compile(r"channels|strides|num_outs|level|in_index")
_DATASETS_BY_KEY: WeakKeyDictionary[Job, dict[KeyPath, dict[int, Dataset]]] = WeakKeyDictionary()


def doubt_about(job: Job, nodes: Iterable[Node], subject: Subject) -> str | None:
    """Returns the code that may prove a claim about these nodes wrong, in words. None if all that it rests on is known.

    `subject` is what the claim predicts. One about "data" rests on files alone, and one about "config" takes the
    constructor of a node's own class from its source.
    """
    if subject == "data":
        return None
    return next((doubt for node in nodes for doubt in _doubts(job, node, subject)), None)


def _doubts(job: Job, node: Node, subject: Subject) -> Iterator[str]:
    if not node.path:
        return
    parts = _parts_at_and_above(node)
    for builder in parts[1:]:
        yield from (_in_words(change) for change in _changes(builder) if _edits(change, builder, node, subject))
    # A builder may single out a value's key, or the class that gets it, which it then builds in a way of its own.
    names = {part.type for part in parts[:1] if part != node}
    if not isinstance(node.value, dict):
        names.add(_key_of(node))
    yield from (_in_words(change) for change in _builder_changes(job, node) if not names.isdisjoint(change.words))
    if subject == "config":
        return
    yield from (f"cfglint can't read the class {part.type}" for part in parts if _is_unknown(job, part))
    for part in parts[:1]:
        yield from (_in_words(change) for change in _changes(part) if _replaces_argument(change, node))
    yield from map(_in_words, BEARING[subject](job, node, parts))


def _in_words(change: Change) -> str:
    if change.is_fork:
        return f"{change.name} differs from every release that cfglint knows"
    return f"{change.name} is the project's own code"


def _parts_at_and_above(node: Node) -> list[Node]:
    """The dicts with a `type` that are the node or hold it, innermost first."""
    above = [] if node.parent is None else _parts_at_and_above(node.parent)
    return [node, *above] if node.type and node.path else above


def _is_unknown(job: Job, part: Node) -> bool:
    """Whether the class of a part of the model wasn't found. Layers may be torch's, and 2019's are many unlisted."""
    is_layer = str(part.path[-1]).endswith("_cfg")
    return part.definition is None and part.path[0] == "model" and not is_layer and job.framework.era > 1


def _changes(part: Node) -> list[Change]:
    """Those of the part's class, unless a plugin describes it."""
    if part.definition is None or any(extension_for(kind, part) for kind in ("transform", "head")):
        return []
    return [change for change in changes_in_class(part.definition) if not _is_inert(change)]


def _is_inert(change: Change) -> bool:
    return any(map(INERT.search, [change.method, change.name.rpartition(".")[2]]))


def _key_of(node: Node) -> str:
    """The word by which code would single the node out: its last key, or for a `type`, the class's name."""
    key = next(key for key in reversed(node.path) if isinstance(key, str))
    return str(node.value) if key == "type" else key


def _edits(change: Change, builder: Node, node: Node, subject: Subject) -> bool:
    """Whether a constructor above the node sets its key, or is the project's and takes the dict that holds it.

    A claim about how that dict is built holds unless the constructor looks into it, or may hand it to another
    framework. Any dataset runs its pipeline.
    """
    if change.method != CONSTRUCTOR:
        return False
    if not isinstance(node.value, dict) and _key_of(node) in change.sets - {"pipeline"}:
        return True
    argument = node.path[len(builder.path)]
    if argument == "pipeline":
        return False
    if subject != "config":
        return not change.is_fork and argument in change.words
    if builder != _parts_at_and_above(node)[1] or builder.definition is None:
        return False
    may_use_other_registry = frameworks_imported(builder.definition) - {node.scope}
    return argument in (change.words if may_use_other_registry else change.reads)


def _is_step(node: Node) -> bool:
    return "pipeline" in node.path


def _builder_changes(job: Job, node: Node) -> list[Change]:
    """Those in the functions that read or build the node's section. They hand a pipeline on as it is."""
    if _is_step(node):
        return []
    functions = job.framework.description.config.builders.functions
    names = [name for name, keys in functions.items() if re.fullmatch(keys, str(node.path[0]))]
    index = node._registry.index
    return [change for name in names for change in changes_in_function(index, f"{job.framework.name}.{name}")]


def _replaces_argument(change: Change, node: Node) -> bool:
    return change.method == CONSTRUCTOR and node.type is None and _key_of(node) in change.sets


def _forked(parts: Iterable[Node]) -> list[Change]:
    """The changes that a fork has made to these parts. Rules allow for a project's own classes themselves."""
    return [change for part in parts for change in _changes(part) if change.is_fork]


def _datasets_at(job: Job, node: Node) -> list[Dataset]:
    """Those that hold the node, or whose wrapper's pipeline does."""
    if job not in _DATASETS_BY_KEY:
        by_key = _DATASETS_BY_KEY[job] = {}
        for position, dataset in enumerate(job.datasets):
            for owner in (dataset.node, *(wrapper["pipeline"] for wrapper in dataset.wrappers)):
                by_key.setdefault(owner.path, {})[position] = dataset
    above = (_DATASETS_BY_KEY[job].get(node.path[:depth], {}) for depth in range(len(node.path) + 1))
    found = {position: dataset for datasets in above for position, dataset in datasets.items()}
    return [found[position] for position in sorted(found)]


def _on_labels(job: Job, node: Node, parts: list[Node]) -> Iterator[Change]:
    """Code that assigns to labels on their way to a loss, and a project's training code that calls the head itself."""
    for dataset in _datasets_at(job, node):
        on_the_way = (dataset.node, *dataset.wrappers, *dataset.pipeline) if dataset.source else dataset.pipeline
        yield from (change for change in _forked(on_the_way) if any(map(LABELS.search, change.sets)))
    if node.path[0] != "model":
        return
    losses = [loss for head in parts[:1] for key in head if "loss" in str(key.path[-1]) for loss in key.each()]
    in_training = [change for part in parts for change in _changes(part) if not PREDICTS.search(change.method)]
    yield from (change for change in [*in_training, *_forked(losses)] if any(map(LABELS.search, change.sets)))
    for part in parts[1:]:
        own = [change for change in _changes(part) if not change.is_fork and TRAINS.search(change.method)]
        yield from (change for change in own if node.path[len(part.path)] in change.words)


def _on_pipeline(job: Job, node: Node, parts: list[Node]) -> Iterator[Change]:
    """Any change to the step itself, and code that handles the sample before, after or in the model."""
    datasets = _datasets_at(job, node)
    if _is_step(node) or not datasets:
        yield from _on_part(job, node, [part for part in parts[:1] if _is_step(part) or not datasets])
    sources = [part for dataset in datasets for part in (dataset.node, *dataset.wrappers)]
    steps = [step for dataset in datasets or job.datasets for step in dataset.pipeline]
    changes = [change for part in sources for change in _changes(part) if not SCORES.search(change.method)]
    yield from (change for change in changes if SERVES_SAMPLES.search(change.method))
    changes += _forked([*steps, job.preprocessor])
    yield from (change for change in changes if any(map(SAMPLE.search, change.words)))
    in_training = [change for change in _forked([job.config["model"]]) if not PREDICTS.search(change.method)]
    yield from (change for change in in_training if any(map(SAMPLE.search, change.sets)))


def _on_network(job: Job, node: Node, parts: list[Node]) -> Iterator[Change]:
    """Changes to the part itself, and for a width or a stride, to the parts that give it its features."""
    yield from _on_part(job, node, parts[:1])
    if node.path[0] != "model":
        return
    model = job.config["model"]
    if FEATURE_KEYS.search(_key_of(node)):
        necks = model["neck"].each()
        sets_the_width = "channels" in _key_of(node) and any(neck["out_channels"].written for neck in necks)
        is_past_backbone = sets_the_width and not node.is_within(model["neck"])
        yield from _forked(necks if is_past_backbone else [model["backbone"], *necks])
        yield from (change for change in _forked([model]) if change.method == "extract_feat")
    is_for_testing = "test_cfg" in node.path
    if is_for_testing or "train_cfg" in node.path:  # The model hands these to its heads.
        yield from (change for change in _forked(model.walk()) if _key_of(node) in change.words)


def _on_evaluation(job: Job, node: Node, parts: list[Node]) -> Iterator[Change]:
    """For the model, its code that predicts. For a metric, the code that scores, which may be a dataset's."""
    if node.path[0] == "model":
        changes = [change for part in parts[:1] for inner in part.walk() for change in _changes(inner)]
        yield from (change for change in changes if PREDICTS.search(change.method))
        return
    evaluators = [evaluator for evaluator in job.evaluators if node.is_within(evaluator.node)]
    datasets = _datasets_at(job, node)
    if job.framework.description.evaluation.datasets_score:
        datasets += [dataset for dataset in job.datasets if dataset.split in {one.split for one in evaluators}]
    for evaluator in evaluators:
        yield from _on_part(job, node, [evaluator.node])
    scorers = [part.node for part in evaluators] + [dataset.node for dataset in datasets]
    scoring = [change for part in scorers for change in _changes(part) if SCORES.search(change.method)]
    yield from sorted(scoring, key=lambda change: node.get(str) not in change.words)


def _on_part(job: Job, node: Node, parts: list[Node]) -> Iterator[Change]:
    """A fork's changes to what the innermost part does. In its constructor, only those that name the key count."""
    for change in _forked(parts[:1]):
        if change.method == CONSTRUCTOR:
            if _key_of(node) in change.words:
                yield change
        elif "test_cfg" in node.path or not PREDICTS.search(change.method):
            yield change


BEARING: dict[Subject, Callable[[Job, Node, list[Node]], Iterator[Change]]] = {
    "labels": _on_labels,
    "pipeline": _on_pipeline,
    "network": _on_network,
    "evaluation": _on_evaluation,
    "schedule": _on_part,
}
