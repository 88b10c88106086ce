"""`cfglint data PATH --num-classes N`"""

from __future__ import annotations

import argparse

from ..options import Options
from ..standalone import check_data
from ..standalone.detect import READERS, find_source
from . import arguments as flags
from .main import COMMANDS
from .output import deliver, replaced_file
from .spinner import showing_progress


def _class_count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="cfglint data", description=COMMANDS["data"], allow_abbrev=False)
    add = parser.add_argument
    add("path", metavar="PATH", help="a COCO, CVAT or data.yaml file, a list, or a folder of annotations or classes")
    add("--num-classes", type=_class_count, required=True, metavar="N", help="how many classes the model has")
    add("--ignore-index", type=int, metavar="I", help="the label that the loss ignores")
    add("--layout", choices=list(READERS), help="the format, where the files don't tell it")
    add("--suffix", metavar="ENDING", help="read as masks only the files whose names end so")
    add("--no-cache", dest="cache", action="store_false", help="neither read nor write the cache")
    add("--jobs", type=int, metavar="N", help="how many cores to use")
    flags.add_rule_flags(parser)
    flags.add_output_flags(parser)
    parsed = parser.parse_args(arguments)
    source = find_source(parsed.path, parsed.layout, parsed.suffix)
    options = Options(
        select=parsed.select or (),
        ignore=parsed.ignore or (),
        strict=bool(parsed.strict),
        cache=parsed.cache,
        jobs=parsed.jobs,
        label_tables=parsed.format == "html",
        output=replaced_file(parsed),
    )
    with showing_progress():
        report = check_data(source, parsed.num_classes, parsed.ignore_index, options)
    return deliver(report, parsed)
