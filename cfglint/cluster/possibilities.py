"""Reads a command once for each of the few ways that it can go: an array's indices, and conditions that matter."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from typing import Callable, Mapping, Sequence

from . import config_files
from .dry_job import hardware_options
from .launchers import CommandReader
from .optional_keys import is_incidental
from .shell.conditions import Question, Questions
from .shell.files import is_inside
from .shell.gaps import is_known, shown
from .slurm import Submission
from .training import Training

MOST_TRAININGS = 64
MOST_READINGS = 2000
VARIABLES_THAT_MATTER = ("PATH", "_DATASETS")


@dataclass(frozen=True)
class Reading:
    """What a command may do; see `CommandReader`. `passed_over` are the branches that are meant for another machine."""

    trainings: list[Training]
    doubts: list[str]
    faults: list[str]
    nearest: Training
    submissions: list[Submission]
    passed_over: list[str] = field(default_factory=list)

    @property
    def outline(self) -> set[str]:
        return {*map(identity, self.trainings), *self.doubts, *self.faults}


class TooMany(Exception):
    """The command can go too many ways to check each."""


def identity(training: Training) -> str:
    """The same for trainings that one check holds for, such as those that differ in their seed."""
    mentioned = config_files.names_in(training) if training.environment else set()
    variables = {
        name: value
        for name, value in training.environment.items()
        if name in mentioned or name.endswith(VARIABLES_THAT_MATTER)
    }
    return repr(
        [
            [training.folder, training.script, training.config, training.checkpoint, training.where_present],
            [entry for entry in training.overrides if not is_incidental(entry)],
            [training.gpus, training.distributed, training.gpu_id, hardware_options(training.allocation or {})],
            [_environment(training), variables, training.faults, training.why_no_config, training.doubts],
            [file for file in config_files.files_of(training) if training.changes.rewrites(file)],
        ]
    )


def _environment(training: Training) -> str:
    commands = [line for line in training.setup if not line.startswith(("export ", "unset "))]
    return repr([training.python, training.lacks, training.obstacle, commands, training.prefix])


def distinct(trainings: Sequence[Training]) -> list[Training]:
    first: dict[str, Training] = {}
    for training in trainings:
        first.setdefault(identity(training), training)
    return list(first.values())


def read_command(
    command: list[str], environment: Mapping[str, str], folder: str, stdin: Callable[[], str | None]
) -> Reading:
    """Where there are too many possibilities, what depends on them stays unknown."""
    explorer = _Explorer(lambda questions: CommandReader(environment, folder, stdin, questions), command)
    first, questions = explorer.read({})
    try:
        return explorer.explore(first, questions, set())
    except TooMany:
        return first


class _Explorer:
    def __init__(self, reader: Callable[[Questions], CommandReader], command: list[str]) -> None:
        self._reader, self._command = reader, command
        self._readings = 0

    def read(self, answers: Mapping[Question, int]) -> tuple[Reading, Questions]:
        self._readings += 1
        if self._readings > MOST_READINGS:
            raise TooMany
        questions = Questions(answers)
        reader = self._reader(questions)
        reader.execute(self._command, None)
        # A script may well stop when a condition goes the other way; that is what the condition is for.
        stops = [] if any(question.kind != "index" for question in answers) else reader.stops
        faults = [*reader.faults, *stops]
        return Reading(distinct(reader.trainings), reader.doubts, faults, reader.nearest, reader.submissions), questions

    def explore(self, reading: Reading, questions: Questions, irrelevant: set[Question]) -> Reading:
        """Settle the first open question that changes what is to be checked, and then the rest under each answer."""
        for question, answers in questions.open.items():
            if question in irrelevant:
                continue
            some = dict.fromkeys([*answers[:3], answers[-1]])
            sample = [self.read({**questions.answers, question: answer}) for answer in some]
            if _joined(reading, question, [variant for variant, _ in sample]).outline == reading.outline:
                irrelevant = irrelevant | {question}
                continue
            variants = (self.read({**questions.answers, question: answer}) for answer in answers)
            return _joined(reading, question, [self.explore(*variant, irrelevant) for variant in variants])
        return reading


def _joined(undecided: Reading, question: Question, variants: list[Reading]) -> Reading:
    passed_over = [text for variant in variants for text in variant.passed_over]
    if question.kind == "file":
        absent, present = variants
        variants = [absent] if absent.trainings and _needs(present, absent, question.subject) else variants
    elif question.kind == "condition":
        here = [variant for variant in variants if variant.trainings and not any(map(_absence, variant.trainings))]
        if here:
            passed_over += filter(None, (_absence(training) for variant in variants for training in variant.trainings))
            variants = [_without_absent(variant) for variant in variants]
    trainings = distinct([training for variant in variants for training in variant.trainings])
    if len(trainings) > MOST_TRAININGS:
        raise TooMany
    doubts = [doubt for variant in variants for doubt in variant.doubts]
    faults = [fault for variant in (undecided, *variants) for fault in variant.faults]
    return replace(undecided, trainings=trainings, doubts=doubts, faults=faults, passed_over=passed_over)


def _needs(present: Reading, absent: Reading, file: str) -> bool:
    """Whether a script that looks for an absent file would run on it, and not just pass it on like a checkpoint."""
    usual = set(map(_environment, absent.trainings))
    for training in present.trainings:
        used = (training.folder, training.script, os.path.join(training.folder, training.config or ""))
        if _environment(training) not in usual or any(is_inside(path, file) for path in used):
            return True
    return False


def _absence(training: Training) -> str | None:
    """What shows that a training is set up for another machine."""
    has_folder = not is_known(training.folder) or os.path.isdir(training.folder)
    return training.lacks or (None if has_folder else training.placed(f"there is no folder {shown(training.folder)}"))


def _without_absent(reading: Reading) -> Reading:
    return replace(reading, trainings=[training for training in reading.trainings if not _absence(training)])
