"""Settles the doubts about single records of a dataset, by what became of the batches that held them."""

from __future__ import annotations

from dataclasses import replace

from ..guest.protocol import Fault, Finished, Stage
from ..results import Finding
from .worker import Outcome

# Those whose doubts say that the samples in their evidence stop the job.
RULES = ("record-malformed", "image-missing", "image-unreadable", "file-missing", "file-unreadable")


def settled_by_samples(predicted: list[Finding], met: list[Finding], outcome: Outcome) -> list[Finding]:
    """The rules' findings. Such a doubt is an error if its sample's batch failed, and gone if the job ran with it."""
    error = next((finding for finding in met if finding.severity == "error"), None)
    failed = {sample.file for fault in outcome.every(Fault) for sample in fault.stage.samples}
    tried = {sample.file for stage in outcome.every(Stage) for sample in stage.samples}
    found = []
    for finding in predicted:
        samples = [{shown.image, shown.mask} for shown in finding.evidence]
        if finding.rule not in RULES or not finding.doubt or not samples:
            found.append(finding)
        elif error and any(files & failed for files in samples):
            details = (*finding.details, f"the dry run confirms it: {error.summary}")
            found.append(replace(finding, severity="error", details=details, traceback=error.traceback, doubt=None))
        elif not (outcome.last(Finished) and all(files & tried for files in samples)):
            found.append(finding)
    return found
