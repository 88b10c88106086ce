"""How the batches of a dry run settle a doubt about one record."""

import pytest

from cfglint.dryrun.flawed import settled_by_samples
from cfglint.dryrun.worker import Outcome
from cfglint.guest.protocol import Fault, Finished, Sample, Stack, Stage
from cfglint.results import Evidence, Finding

DOUBT = Finding("record-malformed", "warning", "bad", evidence=(Evidence("a.jpg"),), doubt="it may not mind")
CRASH = Finding("dry-run-crash", "error", "the job crashes")


@pytest.mark.parametrize(
    ("tried", "crashes", "expected"),
    [("a.jpg", True, ["error"]), ("a.jpg", False, []), ("b.jpg", True, ["warning"]), ("b.jpg", False, ["warning"])],
)
def test_only_a_batch_that_holds_the_sample_settles_it(tried, crashes, expected):
    stage = Stage("train", "train", [Sample(tried)])
    outcome = Outcome([stage, Fault(stage, Stack()) if crashes else Finished()])
    settled = settled_by_samples([DOUBT], [CRASH] if crashes else [], outcome)
    assert [finding.severity for finding in settled] == expected
