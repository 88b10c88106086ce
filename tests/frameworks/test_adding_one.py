"""Follows docs/frameworks.md in a copy of cfglint."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support import REPOSITORY

FOLDER = dict(re.findall(r"```python (\S+)\n(.*?)```", (REPOSITORY / "docs/frameworks.md").read_text(), re.DOTALL))
RELEASE = {
    "mmtiny/__init__.py": "",
    "mmtiny/version.py": "__version__ = '1.4.0'",
    "mmtiny/parts.py": """
from mmengine.dataset import BaseDataset
from mmengine.model import BaseModel
from mmengine.registry import DATASETS, MODELS

@MODELS.register_module()
class TinyClassifier(BaseModel):
    def __init__(self, n_outputs=2):
        super().__init__()

@DATASETS.register_module()
class TinyDataset(BaseDataset):
    def __init__(self, listing, **kwargs):
        super().__init__(**kwargs)

    def load_data_list(self):
        return []
""",
}
PROJECT = {
    "config.py": """
default_scope = 'mmtiny'
model = dict(type='TinyClassifier')
train_dataloader = dict(
    batch_size=1, sampler=dict(type='DefaultSampler'), dataset=dict(type='TinyDataset', listing='train.txt')
)
train_cfg = dict(by_epoch=True, max_epochs=1)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.1))
""",
    "train.txt": "a.jpg 1\nb.jpg 2\nc.jpg 3\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.slow
def test_a_framework_is_one_folder_and_a_catalogue(tmp_path):
    shutil.copytree(REPOSITORY / "cfglint", tmp_path / "copy/cfglint")
    write(tmp_path / "release", RELEASE)
    write(tmp_path / "project", PROJECT)

    def python(*arguments):
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "copy")}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path / "project", env=environment, stdout=subprocess.PIPE)

    def check(*options):
        done = python(
            "-m", "cfglint", "config.py", "--python", sys.executable, "--no-dry-run", "--format=json", *options
        )
        return json.loads(done.stdout)

    unknown = "cfglint doesn't know how mmtiny turns files into labels"
    assert unknown in [gap["why"] for gap in check()["skipped"]]

    python(REPOSITORY / "scripts/make_catalogue.py", "--era", 3, tmp_path / "release/mmtiny").check_returncode()
    write(tmp_path / "copy/cfglint/frameworks", FOLDER)

    report = check()
    assert report["checked"][0]["framework"] == "mmtiny 1.4.0"
    assert [(found["rule"], found["severity"], found["key"]) for found in report["findings"]] == [
        ("label-out-of-range", "error", "model.n_outputs")
    ]
    assert check("--cfg-options", "model.n_outputs=3")["findings"] == []
