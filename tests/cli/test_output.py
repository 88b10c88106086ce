"""What happens to the report and to the user's files when writing goes wrong."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cfglint.cli.main import main
from cfglint.system import writing

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
WRONG = CASCADE + "_base_.model.roi_head.bbox_head[2].num_classes = 80\n"
STATIC = ("config.py", "--no-dry-run")
BASELINE = '{"version": 1, "findings": []}'
SIZE_LIMIT = 6000
COCO = "sample_configs/data/coco"


def first(pattern):
    return str(min(Path("sample_configs/data").glob(pattern)))


def assert_refused(cli, file, *arguments, **keywords):
    before = Path(file).read_bytes()
    done = cli(*arguments, "--output", file, **keywords)
    assert (done.returncode, Path(file).read_bytes()) == (2, before)
    assert "--output would replace" in done.stderr


@pytest.mark.parametrize(
    "file", ["config.py", "base.json", "names.txt", "known.json", "cfglint.toml", f"{COCO}/train.json", "soft", "hard"]
)
def test_output_replaces_no_input_of_a_check(cli, project, file):
    files = {
        "config.py": "_base_ = 'base.json'\ntrain_dataloader = dict(dataset=dict(metainfo=dict(classes='names.txt')))",
        "base.json": '{"_base_": "sample_configs/cascade_rcnn.py"}',
        "names.txt": "disc\nsquare\nwedge\n",
        "cfglint.toml": "baseline = 'known.json'",
        "known.json": BASELINE,
    }
    for name, text in files.items():
        (project / name).write_text(text)
    os.symlink(f"{COCO}/val.json", "soft")
    os.link("sample_configs/cascade_rcnn.py", "hard")
    assert_refused(cli, file, "config.py", "--no-data")


@pytest.mark.parametrize(
    ("config", "pattern"), [("voc_retinanet", "**/*.xml"), ("segmenter", "masks/**/*.png"), ("segmenter", "**/*.jpg")]
)
def test_output_replaces_no_sample(cli, config, pattern):
    assert_refused(cli, first(pattern), f"sample_configs/{config}.py", "--no-dry-run")


@pytest.mark.parametrize("ending", ["", "raise ValueError"])
def test_output_replaces_no_file_that_the_config_opens(cli, project, ending):
    (project / "sample_configs/names.txt").write_text("disc square wedge")
    opening = "folder = 'sample_configs'\nnames = open(f'{folder}/names.txt').read().split()  # --output 'report.txt'\n"
    (project / "config.py").write_text(CASCADE + opening + ending)
    assert_refused(cli, "sample_configs/names.txt", *STATIC)
    (project / "report.txt").write_text("an earlier report")
    assert cli(*STATIC, "--output", "report.txt").returncode == (1 if ending else 0)


def test_output_replaces_no_shell_code(cli, project):
    (project / "env").write_text("# for the cluster\nexport CONFIG=sample_configs/segmenter.py\n")
    assert_refused(cli, "env", "sample_configs/segmenter.py", "--no-dry-run")


def test_output_replaces_no_input_of_the_other_commands(cli, project):
    (project / "crash.log").write_text("Traceback")
    assert_refused(cli, "crash.log", "explain", "crash.log")
    with open("crash.log") as log:
        assert_refused(cli, "crash.log", "explain", "-", stdin=log)
    assert_refused(cli, first("**/*.xml"), "data", os.path.dirname(first("**/*.xml")), "--num-classes", 3)
    assert_refused(cli, f"{COCO}/val.json", "labels", "sample_configs/cascade_rcnn.py")


def test_output_and_a_new_baseline_are_two_files(cli, project):
    (project / "config.py").write_text(WRONG)
    done = cli(*STATIC, "--baseline", "known.json", "--write-baseline", "--output", "./known.json")
    assert (done.returncode, os.path.exists("known.json")) == (2, False)


def test_output_replaces_a_report_and_adds_to_a_stream(cli, project):
    (project / "config.py").write_text(WRONG)
    for _ in range(2):
        assert cli(".", "--no-data", "--format", "json", "--output", "report.json").returncode == 1
    (project / "log").write_text("before\n")
    assert shell("--output /dev/stdout >>log").returncode == 1
    assert (project / "log").read_text().startswith("before\nerror[num-classes-mismatch]")


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize(
    ("file", "flags"),
    [("known.json", "--baseline known.json --write-baseline"), ("out", "--format html --output out")],
)
def test_a_failed_write_loses_nothing(cli, project, file_size_limit, file, flags, is_linked):
    """Each file is under the limit, and what is to replace it is over."""
    old = {"config": "base.py", "rule": "a", "at": None, "severity": "error", "message": "a" * (SIZE_LIMIT - 200)}
    (project / "known.json").write_text(json.dumps({"version": 1, "findings": [old]}))
    (project / "out").write_text("an earlier report")
    (project / "base.py").write_text(WRONG)
    (project / "config.py").write_text("_base_ = 'base.py'\n")
    if is_linked:
        os.link(file, "twin")
    before = {path: path.read_bytes() for path in project.iterdir() if path.is_file()}
    assert cli(*STATIC, "--no-data").returncode == 1  # The shared loader must not start under the limit.
    with file_size_limit(SIZE_LIMIT):
        done = cli(*STATIC, *flags.split())
    assert done.returncode == 2
    assert f"{file}: File too large" in done.stderr
    assert {path: path.read_bytes() for path in project.iterdir() if path.name != "sample_configs"} == before


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_fix_that_meets_a_full_disk_is_undone(project, warm_loader, monkeypatch, capsys, is_linked):
    def sync(descriptor):
        if "= 3" in Path(f"/proc/self/fd/{descriptor}").read_text():
            raise OSError(errno.ENOSPC, "No space left on device")

    (project / "config.py").write_text(WRONG)
    if is_linked:
        os.link("config.py", "twin")
    before = os.listdir()
    monkeypatch.setattr(os, "fsync", sync)
    assert main([*STATIC, "--fix"]) == 2
    assert capsys.readouterr().err == "cfglint: can't write config.py: No space left on device\n"
    assert ((project / "config.py").read_text(), os.listdir()) == (WRONG, before)


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_fix_changes_nothing_but_the_text(cli, project, is_linked):
    config = project / "config.py"
    config.write_text(WRONG)
    config.chmod(0o640)
    os.setxattr(config, "user.origin", b"lab")
    if os.geteuid() == 0:
        os.chown(config, 1234, 4321)
    if is_linked:
        os.link(config, "twin.py")
    before = config.stat()
    assert cli(*STATIC, "--fix").returncode == 0
    after = config.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (before.st_uid, before.st_gid, before.st_mode)
    assert os.getxattr(config, "user.origin") == b"lab"
    assert Path("twin.py" if is_linked else config).read_text() == WRONG.replace("80", "3")


def test_another_users_file_is_written_in_place(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    file = tmp_path / "config.py"
    file.write_text("a longer text")
    before = file.stat()
    monkeypatch.setattr(os, "chown", refuse)
    writing.write_whole(str(file), b"short")
    assert os.path.samestat(before, file.stat())
    assert (file.read_text(), os.listdir(tmp_path)) == ("short", ["config.py"])


def shell(rest, arguments="config.py --no-dry-run"):
    return subprocess.run(f"{sys.executable} -m cfglint {arguments} {rest}", shell=True, capture_output=True, text=True)


@pytest.mark.sweep
@pytest.mark.parametrize("arguments", ["config.py --no-dry-run", "rules", "--version"])
@pytest.mark.parametrize(
    ("redirection", "reason"), [(">/dev/full", "No space left on device"), (">&-", "Bad file descriptor")]
)
def test_a_full_or_closed_stdout_gets_one_line(project, arguments, redirection, reason):
    (project / "config.py").write_text(CASCADE)
    done = shell(redirection, arguments)
    assert (done.returncode, done.stderr) == (2, f"cfglint: can't write to standard output: {reason}\n")


@pytest.mark.sweep
@pytest.mark.parametrize("rest", ["--output report >&-", "--output report >/dev/full", "2>&- <&-", "2>/dev/full"])
def test_a_stream_that_is_not_needed_may_be_broken(project, rest):
    (project / "config.py").write_text(WRONG)
    done = shell(rest)
    assert (done.returncode, done.stderr) == (1, "")
    assert "num-classes-mismatch" in (done.stdout or (project / "report").read_text())


def test_sigterm_is_not_blamed_on_the_rule_that_it_interrupts(cli_process, project):
    (project / "config.py").write_text(CASCADE)
    (project / "slow.py").write_text(
        "import os, signal, time\nfrom cfglint.plugin import rule\n\n@rule('slow')\ndef slow(job):\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n    time.sleep(60)\n"
    )
    done = cli_process(*STATIC, "--plugin", "slow.py")
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, "cfglint: stopped by SIGTERM\n")
