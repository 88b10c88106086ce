import os
import pty
import signal
import subprocess
import sys
import time

import pytest
from support import only, rules_of, train

import cfglint
from cfglint import CfglintError

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
WRONG = CASCADE + "_base_.model.roi_head.bbox_head[2].num_classes = 80"
SAMPLES = {"cascade_rcnn": "mmdet", "voc_retinanet": "mmdet", "segmenter": "mmseg"}


def test_a_clean_run_says_what_it_checked(cli):
    done = cli("sample_configs/cascade_rcnn.py", "--python", sys.executable)
    assert (done.returncode, done.stderr) == (0, "")
    assert "3 heads, 3 classes; train: 6 images, 18 annotations; val: 2 images, 6 annotations" in done.stdout
    assert "skipped dry run" in done.stdout
    assert "--python" in done.stdout


def test_each_broken_sample_gets_its_finding_at_its_line(cli):
    done = cli(*(f"sample_configs/broken/{name}.py" for name in SAMPLES), "--format", "json")
    errors = [finding for finding in done.json["findings"] if finding["severity"] == "error"]
    assert done.returncode == 1
    assert [(finding["file"], finding["line"]) for finding in errors] == [
        (f"sample_configs/broken/{name}.py", 4) for name in SAMPLES
    ]
    assert {"rule", "severity", "config", "key", "file", "line", "message", "help"} <= set(errors[0])
    assert {skipped["why"] for skipped in done.json["skipped"]} == {"the static checks found errors"}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_samples_really_train(project, mm3, name):
    done = train(mm3, SAMPLES[name], f"sample_configs/{name}.py")
    assert done.returncode == 0, done.stdout
    assert "Epoch(val)" in done.stdout


def test_a_folder_is_searched_for_configs_but_its_scripts_are_not_run(project, warm_loader):
    (project / "jobs").mkdir()
    (project / "jobs/good.py").write_text(CASCADE.replace("'sample", "'../sample"))
    (project / "jobs/bad.py").write_text("_base_ = 'nowhere.py'")
    (project / "jobs/train.py").write_text("model = dict()\nif __name__ == 'x':\n    pass\nopen('ran', 'w')")
    report = cfglint.lint("jobs", dry_run=False)
    assert (only(report).config, [checked.config for checked in report.checked]) == ("jobs/bad.py", ["jobs/good.py"])
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.py"], "no file or folder nowhere.py"),
        (["lables", "sample_configs/segmenter.py"], "did you mean `cfglint labels`"),
        ([], "name a config"),
        (["sample_configs/segmenter.py", "--select", "num-clases-mismatch"], "did you mean num-classes-mismatch"),
        (["sample_configs/segmenter.py", "--python", "no-such-python"], "no-such-python"),
        (["sample_configs/segmenter.py", "--device", "tpu"], "tpu"),
        (["--cfg-options", "a=1", "sample_configs/segmenter.py"], "put config files before it"),
    ],
)
def test_bad_usage_is_exit_2(cli, arguments, words):
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_selection(check):
    config = WRONG + "\nlr_config = dict(step=8)"
    assert rules_of(check(config)) == ["error num-classes-mismatch", "warning setting-unused"]
    assert rules_of(check(config, select=["num-classes"])) == ["error num-classes-mismatch"]
    lenient, strict = (check(config, ignore=["num-classes-mismatch"], strict=strict) for strict in (False, True))
    assert (rules_of(lenient), lenient.exit_code, strict.exit_code) == (["warning setting-unused"], 0, 1)


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("  # cfglint: ignore[num-classes-mismatch]", 0),
        ("\n# cfglint: ignore-file[class-empty, num-classes-mismatch]", 0),
        ("  # cfglint: ignore[class-empty]", 1),
        ("\n# cfglint: ignore[num-classes-mismatch]", 1),
        ("; note = '# cfglint: ignore[num-classes-mismatch]'", 1),
    ],
)
def test_ignore_comments(check, comment, left):
    assert len(check(WRONG + comment).findings) == left


@pytest.mark.parametrize(
    "settings",
    [
        {"cfglint.toml": 'version = 1\nignore = ["num-classes-mismatch"]'},
        {"cfglint.toml": '\ufeffignore = ["num-classes-mismatch"]\r\n'},
        {"pyproject.toml": '[tool.cfglint.per-file-ignores]\n"conf*.py" = ["num-classes-mismatch"]'},
    ],
)
def test_settings_files(check, settings):
    assert rules_of(check(WRONG, settings)) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ignor = []", "did you mean 'ignore'"),
        ('strict = "yes"', "setting 'strict'"),
        ("version = 99", "newer cfglint"),
        ("strict = ", "not valid TOML"),
    ],
)
def test_bad_settings_name_their_cause(check, text, words):
    with pytest.raises(CfglintError, match=words):
        check(CASCADE, {"cfglint.toml": text})


def test_rules_lists_and_explains(cli):
    assert "label-out-of-range" in cli("rules").stdout
    assert "## Why it matters" in cli("rules", "label-out-of-range").stdout


def test_static_checks_import_no_framework(project, mm3):
    script = f"import cfglint, sys; cfglint.lint('sample_configs/segmenter.py', python={mm3!r}, dry_run=False)\n"
    script += "print(*{'torch', 'mmcv', 'mmseg', 'mmengine'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def hanging(project):
    """A command whose config never ends, and the file where that config's process leaves its id."""
    lines = ["_base_ = []", "import os, time", "open('id', 'w').write(str(os.getpid()))", "os.rename('id', 'pid')"]
    (project / "hangs.py").write_text("\n".join([*lines, "time.sleep(100)"]))
    return [sys.executable, "-m", "cfglint", "hangs.py"], project / "pid"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_no_child(hanging, number):
    command, pid_file = hanging
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(pid_file.exists)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode in (-number, 128 + number)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid_file.read_text()), 0)


@pytest.mark.slow
def test_long_work_shows_progress_on_a_terminal(hanging):
    screen, terminal = pty.openpty()
    with subprocess.Popen(hanging[0], stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        while b"working" not in shown:
            shown += os.read(screen, 4096)
        assert process.poll() is None
        process.terminate()
    os.close(screen)


def test_a_broken_pyproject_is_named_and_can_be_passed_over(cli, project):
    (project / "pyproject.toml").write_text("[tool.cfg\nlint]")
    arguments = ["sample_configs/cascade_rcnn.py", "--no-data"]
    assert "pyproject.toml is not valid TOML" in cli(*arguments).stderr
    assert cli(*arguments, "--isolated").returncode == 0
