"""Each job is checked statically, and then trained by its real framework, which must crash just where it says."""

import pytest
from frameworks.classification import plain_cases, unusual_cases
from frameworks.classification.classifier_jobs import (
    BASES,
    TRAIN,
    UNVALIDATED,
    listed,
)
from oracle import FrameworkError
from support import rules_of

pytestmark = pytest.mark.usefixtures("mmcls_base")
CASES = {**plain_cases.CASES, **unusual_cases.CASES}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))


@pytest.mark.sweep
@each_case
def test_findings(case, check):
    report = check(BASES[case.framework] + case.config, case.files)
    assert ", ".join(rules_of(report)) == case.findings, [finding.message for finding in report.findings]
    assert case.says in "".join(f"{finding.message} {finding.help}" for finding in report.findings)


@pytest.mark.stack
@each_case
def test_the_framework_agrees(case, project, real):
    for name, content in {"config.py": BASES[case.framework] + case.config, **case.files}.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(content.encode() if isinstance(content, str) else content)
    if not case.raises:
        real[case.framework].ask("train", config="config.py")
        return
    with pytest.raises(FrameworkError, match=case.raises):
        real[case.framework].ask("train", config="config.py")


def test_a_self_supervised_model_has_no_classes_to_check(check):
    model = "model = dict(_delete_=True, type='MAE', backbone=dict(type='MAEViT'))\n"
    assert rules_of(check(BASES["mmpretrain"] + model + UNVALIDATED, {TRAIN: listed(7, 7)})) == []


def test_a_projects_own_parser_is_left_to_the_dry_run(check):
    source = (
        "from mmpretrain.datasets import CustomDataset\nfrom mmpretrain.registry import DATASETS\n"
        "@DATASETS.register_module()\nclass Tabbed(CustomDataset):\n    def load_data_list(self): ...\n"
    )
    config = "custom_imports = dict(imports=['own'])\ntrain_dataloader = dict(dataset=dict(type='Tabbed'))"
    report = check(BASES["mmpretrain"] + config, {"own.py": source, TRAIN: "001.jpg\t9\n"})
    assert rules_of(report) == []
    assert "Tabbed finds its files in its own way" in [skipped.why for skipped in report.skipped]
