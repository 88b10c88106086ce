"""`cfglint labels CONFIG`"""

from __future__ import annotations

import argparse
from dataclasses import replace

from ..config.discovery import find_configs
from ..frameworks.records import reads_labels, wanted
from ..linter import Linter
from ..model.job import Job
from . import arguments as flags
from .main import COMMANDS
from .output import deliver, explain_no_dry_run
from .spinner import showing_progress


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="cfglint labels", description=COMMANDS["labels"], allow_abbrev=False)
    parser.add_argument("config", metavar="CONFIG")
    flags.add_job_flags(parser)
    flags.add_output_flags(parser, ["text", "json", "html"])
    flags.add_setup_flags(parser)
    parsed = parser.parse_intermixed_args(arguments)
    options = replace(flags.options_from(parsed, [parsed.config]), dry_run=False, label_tables=True)
    configs = find_configs([parsed.config])
    jobs: list[Job] = []
    with showing_progress(), Linter(options) as linter:
        report = linter.check(configs, jobs.append, named=[parsed.config])
    if linter.environment.can_train and any(job.reads_data and reads_labels(job) and wanted(job) for job in jobs):
        # Only a dry run has the records of a dataset that cfglint has no reader for.
        with showing_progress(), Linter(replace(options, dry_run=True), linter.environment) as linter:
            report = linter.check(configs, named=[parsed.config])
    explain_no_dry_run(report, "`cfglint labels` has none")
    if not report.label_tables and not report.exit_code:
        report.failures.append(f"cfglint can't follow the labels of {parsed.config}")
    return deliver(report, parsed)
