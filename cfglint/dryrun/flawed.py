"""Settles the doubts about malformed records, by what became of the batches that held them."""

from __future__ import annotations

from dataclasses import replace

from ..guest.protocol import Fault, Finished, Stage
from ..results import Finding
from .worker import Outcome

RULE = "record-malformed"


def settled_by_samples(predicted: list[Finding], met: list[Finding], outcome: Outcome) -> list[Finding]:
    """The rules' findings. One of a record is certain if its batch failed, and is gone if the job ran with it."""
    error = next((finding for finding in met if finding.severity == "error"), None)
    failed = {sample.file for fault in outcome.every(Fault) for sample in fault.stage.samples}
    tried = {sample.file for stage in outcome.every(Stage) for sample in stage.samples}
    found = []
    for finding in predicted:
        files = {shown.mask or shown.image for shown in finding.evidence}
        if finding.rule != RULE:
            found.append(finding)
        elif error and files & failed:
            details = (*finding.details, f"the dry run confirms it: {error.summary}")
            found.append(replace(finding, severity="error", details=details, traceback=error.traceback, doubt=None))
        elif not (outcome.last(Finished) and files <= tried):
            found.append(finding)
    return found
