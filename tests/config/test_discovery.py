import os

import pytest
from support import only

import cfglint
from cfglint.config.discovery import search
from cfglint.errors import CfglintError

BASE = "_base_ = 'base.py'\n"
CONFIGS = {
    "a comment like a script": "# for Runner.from_cfg(cfg)\n" + BASE,
    "a docstring like a script": '"""Try:\nif __name__ == "__main__":\n    Runner(cfg)\n"""\n' + BASE,
    "a string like a script": BASE + "note = 'parser.parse_args() # \\' Runner('\n",
    "bases and a main guard": BASE + "if __name__ == '__main__':\n    print(1)\n",
    "annotated": "model: dict = dict(type='FCOS')\n",
    "in brackets": "model = (\n    dict(type='FCOS'))\n",
    "old Mac line ends": "# a config\r_base_ = 'base.py'\r",
    "not valid Python": BASE + "model = dict(it's\n",
    "a long list first": f"names = {['name'] * 200_000}\nmodel = dict(type='FCOS')\n",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/plain.py").write_text(BASE)
    return tmp_path / "jobs"


def gaps(found):
    return [(gap.what, gap.kind) for gap in found.skipped]


@pytest.mark.parametrize("kind", CONFIGS)
def test_a_config_is_told_by_its_code(folder, kind):
    (folder / "odd.py").write_text(CONFIGS[kind])
    found = search(["jobs"])
    assert (found.configs, found.skipped) == (["jobs/odd.py", "jobs/plain.py"], [])


def test_a_module_whose_docstring_shows_a_config_is_none(folder):
    (folder / "heads.py").write_text('"""Use it so:\n\nmodel = dict(type="Own")\n"""\nimport torch\n')
    found = search(["jobs"])
    assert (found.configs, found.skipped) == (["jobs/plain.py"], [])


def test_a_file_that_may_be_either_is_listed_unless_it_is_named(folder):
    (folder / "run.py").write_text("model = dict(type='FCOS')\nRunner(model).train()\n")
    assert gaps(search(["jobs"])) == [("jobs/run.py", "partial")]
    assert gaps(search(["jobs", "jobs/run.py"])) == []


def test_an_empty_file_and_an_extension_in_capitals_are_listed(folder):
    for name, text in {"unsaved.py": "\n", "__init__.py": "", "LOUD.PY": BASE}.items():
        (folder / name).write_text(text)
    assert gaps(search(["jobs"])) == [("jobs/LOUD.PY", "partial"), ("jobs/unsaved.py", "partial")]


def test_linked_folders_are_searched_once_each(folder, tmp_path):
    for place in (tmp_path / "shared", tmp_path / "beside", folder / "own"):
        place.mkdir()
        (place / "job.py").write_text(BASE)
    for name, target in {"alias": "own", "linked": "../shared", "own/loop": "..", "up": ".."}.items():
        (folder / name).symlink_to(target)
    assert search(["jobs"]).configs == ["jobs/plain.py", "jobs/own/job.py", "jobs/linked/job.py"]


def test_a_dead_link_leaves_the_check_unfinished(project, warm_loader):
    (project / "jobs").mkdir()
    (project / "jobs/good.py").write_text("_base_ = '../sample_configs/segmenter.py'\n")
    (project / "jobs/gone.py").symlink_to("nowhere.py")
    report = cfglint.lint("jobs", dry_run=False)
    assert (report.verdict, report.exit_code, report.skipped[-1].what) == ("incomplete", 2, "jobs/gone.py")


def test_a_folder_that_cannot_be_listed_is_reported(folder, monkeypatch):
    (folder / "private").mkdir()
    scandir = os.scandir

    def refusing(path):  # No mode bit stops root.
        if path.endswith("private"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert gaps(search(["jobs"])) == [("the folder jobs/private", "unfinished")]
    with pytest.raises(CfglintError, match="Permission denied"):
        search(["jobs/private"])


def test_a_pipe_is_never_opened(folder):
    os.mkfifo(folder / "pipe.py")
    assert search(["jobs"]).configs == ["jobs/plain.py"]
    with pytest.raises(CfglintError, match="no ordinary file"):
        search(["jobs/pipe.py"])


@pytest.mark.parametrize("text", ["", "# to do\n", "_base_ = []\n"])
def test_an_empty_config_is_an_error(check, text):
    assert only(check(text)).summary == "config.py holds no settings"


@pytest.mark.parametrize(
    ("text", "data", "status"),
    [
        ("_base = 'sample_configs/segmenter.py'\nmodel = dict(decode_head=dict(num_classes=3))\n", True, 2),
        ("work_dir = 'runs'\n", True, 2),
        ("work_dir = 'runs'\n", False, 0),
        ("model = dict(type='EncoderDecoder')\n", True, 0),
    ],
)
def test_a_part_of_a_job_is_no_pass(check, text, data, status):
    report = check(text, data=data)
    assert (report.verdict, report.exit_code) == ("incomplete", status)


def test_a_base_need_not_be_a_job(project, warm_loader):
    (project / "jobs/_base_").mkdir(parents=True)
    (project / "jobs/_base_/unused.py").write_text("model = dict(type='EncoderDecoder')\n")
    (project / "jobs/common.py").write_text("_base_ = []\nseed = 1\n")
    (project / "jobs/job.py").write_text("_base_ = ['../sample_configs/segmenter.py', 'common.py']\n")
    report = cfglint.lint("jobs", dry_run=False)
    assert (len(report.checked), report.verdict) == (3, "passed")
