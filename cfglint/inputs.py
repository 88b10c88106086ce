"""Keeps `--output` off the files that a run or its job reads, under whatever name or link."""

from __future__ import annotations

import codecs
import os
import re
from itertools import compress
from typing import TYPE_CHECKING, Iterable, Iterator, Sequence

from .errors import CfglintError
from .system import in_flight
from .system.text import read_source

if TYPE_CHECKING:
    from .config.loader import Config
    from .model.facts import Facts
    from .model.job import Job

CODE_AND_SETTINGS = (".py", ".sh", ".bash", ".sbatch", ".slurm", ".yaml", ".yml", ".toml")
SHELL_CODE = re.compile(rb"\A#!|^(?:#SBATCH |(?:export|source|module|conda) |\w+=)", re.MULTILINE)
QUOTED = re.compile(r"""#[^\n]*|(["'])([^"'\n]+)\1""")
BYTES_LOOKED_AT = 4096


def refuse_unless_report(output: str | None) -> None:
    """Code and binary files are kept on sight, since cfglint doesn't see all that the job imports or opens."""
    if not output or not os.path.isfile(output):
        return
    try:
        with open(output, "rb") as stream:
            head = stream.read(BYTES_LOOKED_AT)
    except OSError:
        return
    is_named_as_code = any(name.endswith(CODE_AND_SETTINGS) for name in (output, os.path.realpath(output)))
    if SHELL_CODE.search(head) or is_named_as_code:
        raise CfglintError(f"--output would replace {output}, which holds code or settings; name another file")
    if not _is_text(head):
        raise CfglintError(f"--output would replace {output}, which holds data and is no report; name another file")


def _is_text(head: bytes) -> bool:
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False


def refuse_inputs(output: str | None, inputs: Iterable[str]) -> None:
    """`inputs` may hold any words. It isn't gone through unless there is a file to lose."""
    if not output or not os.path.isfile(output):
        return
    target = os.stat(output)
    files = list(inputs)

    def is_target(file: str) -> bool:
        try:
            return os.path.samestat(target, os.stat(file))
        except (OSError, ValueError):
            return False

    for file in compress(files, in_flight.each(is_target, files)):
        raise CfglintError(f"--output would replace {file}, which is an input; name another file")


def refuse_if_quoted(output: str | None, config: str) -> None:
    """A config may open a file itself, or not load at all. Then only its text tells, perhaps by the end of a path."""
    if not output or not os.path.isfile(output):
        return
    words = [word for _, word in QUOTED.findall(read_source(config)) if "." in word]
    refuse_inputs(output, [*words, *(os.path.join(os.path.dirname(config), word) for word in words)])
    if os.path.realpath(output).endswith(tuple("/" + word.rpartition("}")[2].lstrip("/") for word in words)):
        raise CfglintError(f"--output would replace {output}, which {config} names; name another file")


def inputs_of(config: Config, job: Job) -> Iterator[str]:
    """The config's files, every path that it names, and its data. Images are left to `refuse_unless_report`."""
    yield from (config.file, *(base for bases in config.bases.values() for base in bases))
    for node in job.config.walk():
        root = node["data_root"].get(str) or ""
        for word in words_in(list(node.value.values())):
            yield from (job.local_path(word), job.local_path(os.path.join(root, word)))
    for source in [data.source for data in job.datasets] + [evaluator.source for evaluator in job.evaluators]:
        if source:
            yield from words_in(source.paths)
    for dataset in job.datasets:
        if dataset.facts:
            yield from annotation_files(dataset.facts)


def annotation_files(facts: Facts) -> Sequence[str]:
    """The samples' own files, unless they are masks, which are images."""
    return [] if facts.unit == "pixel" else facts.files or []


def words_in(value: object) -> Iterator[str]:
    """The strings and paths in a value, and in the lists that it nests."""
    if isinstance(value, (str, os.PathLike)):
        yield os.fspath(value)
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from words_in(item)
