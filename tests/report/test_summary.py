"""The lines that end a report."""

import pytest

from cfglint.report.summary import describe_dry_run
from cfglint.results import DryRun


@pytest.mark.parametrize(("seconds", "words"), [(0.0912, "0.091 s a step"), (104.0, "100 s a step")])
def test_a_steps_time_has_two_digits_and_no_exponent(seconds, words):
    assert words in describe_dry_run(DryRun("config.py", "passed", "cpu", seconds_per_step=seconds))
