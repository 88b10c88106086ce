"""`cfglint run`, with the five stories from public bug reports."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import stock

PRELUDE = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"
ENDLESS = """
    model = nn.Linear(2, 3)
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, 1)
    for label in [0, 1, 2, 3] * 10**6:
        print('batch')
        F.cross_entropy(model(torch.ones(1, 2)), torch.tensor([label])).backward()
        optimiser.step()
        schedule.step()
"""


@pytest.fixture
def run(cli):
    def run_script(python, source, *options, **keywords):
        Path("train.py").write_text(PRELUDE + textwrap.dedent(source))
        return cli("run", "--format", "json", *options, "--", python, "train.py", **keywords)

    return run_script


def violation(done):
    """The finding's message, and the user's line that it points at."""
    (finding,) = done.json["findings"]
    assert (done.returncode, finding["rule"], finding["file"]) == (1, "dry-run-bad-index", "train.py")
    assert done.json["dry_runs"][0]["status"] == "failed"
    return finding["message"], Path("train.py").read_text().splitlines()[finding["line"] - 1].strip()


def test_story_1_a_mask_holds_a_value_past_19_classes(run, mm3):
    for number, value in enumerate([18, 255, 33]):
        Image.fromarray(np.array([[0, value]], np.uint8)).save(f"{number}.png")
    source = """
        import numpy, PIL.Image
        model, criterion = nn.Conv2d(3, 19, 1), nn.CrossEntropyLoss(ignore_index=255)
        optimiser = torch.optim.SGD(model.parameters(), 0.1)
        masks = [numpy.array(PIL.Image.open(f'{number}.png')) for number in range(3)]
        for mask in torch.utils.data.DataLoader(masks, num_workers=1):
            loss = criterion(model(torch.ones(1, 3, 1, 2)), mask.long())
            loss.backward()
            optimiser.step()
    """
    message, line = violation(run(mm3, source, "--steps", "5"))
    assert message.startswith("label 33 reaches nll_loss, which has 19 classes (0 to 18)")
    assert line.startswith("loss = criterion(")


def test_story_2_a_cascade_stage_has_too_few_classes(cli, mm3):
    script = [stock(mm3, "mmdet") / "tools/train.py", "sample_configs/cascade_rcnn.py", "--cfg-options"]
    done = cli("run", "--format", "json", "--", mm3, *script, "model.roi_head.bbox_head.0.num_classes=1")
    (finding,) = done.json["findings"]
    assert done.returncode == 1
    assert finding["message"].startswith("label 2 reaches nll_loss, which has 2 classes (0 to 1)")
    assert "bbox_head.py" in "".join(finding["traceback"])


def test_story_3_a_label_is_past_the_classifiers_last_output(run, mm3):
    message, line = violation(run(mm3, ENDLESS, "--steps", "100"))
    assert message.startswith("label 3 reaches nll_loss, which has 3 classes (0 to 2)")
    assert line.startswith("F.cross_entropy(")


@pytest.mark.parametrize(("first", "outputs"), [(1, 10575), (0, 10574)])
def test_story_4_a_face_list_starts_at_one_or_the_count_is_one_short(run, mm2, first, outputs):
    Path("faces.txt").write_text("".join(f"{label}/1.jpg {label}\n" for label in range(first, first + 10575)))
    source = f"""
        labels = torch.tensor([int(line.split()[1]) for line in open('faces.txt')])[-8:]
        cosine = nn.Linear(4, {outputs})(torch.ones(8, 4))
        margin = torch.zeros_like(cosine).scatter_(1, labels.view(-1, 1), 0.35)
    """
    done = run(mm2, source)
    message, line = violation(done)
    assert message.startswith(f"index {outputs} reaches scatter along a dimension of size {outputs}")
    assert line.startswith("margin =")
    assert "start at 1" in done.json["findings"][0]["help"]


def test_story_5_label_2_reaches_a_hand_written_gather_in_a_thread(run, mm3):
    source = """
        import threading
        def multibox_loss(confidence, labels):
            return confidence.logsumexp(1, keepdim=True) - confidence.gather(1, labels.view(-1, 1))
        labels = torch.tensor([int(word) for word in 'a.jpg 2 0 0 9 9 1 5 5 9 9 2'.split()[6::5]])
        replica = threading.Thread(target=multibox_loss, args=(torch.ones(2, 2), labels))
        replica.start()
        replica.join()
    """
    message, line = violation(run(mm3, source))
    assert message.startswith("index 2 reaches gather along a dimension of size 2 (0 to 1)")
    assert "confidence.gather" in line


def test_it_stops_after_the_steps_and_lets_the_script_tidy_up(cli, mm3):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("import sys; print('their own hook', file=sys.stderr)")
    tidying = "import atexit, os; atexit.register(print, 'tidied', os.environ['CUDA_LAUNCH_BLOCKING'])"
    Path("train.py").write_text(PRELUDE + tidying + textwrap.dedent(ENDLESS))
    done = cli("run", "--steps", "3", "--", mm3, "train.py", env={"PYTHONPATH": "site"})
    assert done.returncode == 0
    assert "dry run passed on cpu; stopped after 3 optimiser steps" in done.stdout
    assert done.stderr.endswith("their own hook\n" + "batch\n" * 3 + "tidied 1\n")


def test_a_script_that_catches_everything_is_still_stopped(run, mm3):
    source = """
        optimiser = torch.optim.Adam(nn.Linear(1, 1).parameters())
        while True:
            try:
                optimiser.step()
            except:
                pass
    """
    done = run(mm3, source)
    assert (done.returncode, done.json["dry_runs"][0]["status"]) == (0, "passed")


@pytest.mark.torch
def test_on_current_torch_with_a_compiled_model(run):
    message, _ = violation(
        run(sys.executable, ENDLESS.replace("nn.Linear(2, 3)", "torch.compile(nn.Linear(2, 3))"), "--steps", "9")
    )
    assert message.startswith("label 3 reaches nll_loss")
    assert run(sys.executable, ENDLESS, "--steps", "3").returncode == 0


def test_another_crash_is_an_error_at_the_users_line(cli):
    Path("train.py").write_text("import json\njson.loads('{')\n")
    done = cli("run", "--format", "json", "--", sys.executable, "train.py")
    (finding,) = done.json["findings"]
    assert (done.returncode, finding["rule"], finding["line"]) == (1, "dry-run-crash", 2)
    assert "JSONDecodeError" in finding["message"]


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "give the command after --"),
        (["--steps", "0", "--", "python"], "--steps must be above 0"),
        (["--", "./absent"], "can't run ./absent"),
        (["--", sys.executable, "absent.py"], "absent.py did not start"),
        (["--", sys.executable, "-c", "pass"], "never imported torch"),
    ],
)
def test_checking_nothing_is_no_success(cli, arguments, complaint):
    done = cli("run", *arguments)
    assert done.returncode == 2
    assert complaint in done.stderr


def test_ctrl_c_leaves_no_child(project, interruptible):
    waiting = "import os, time; print(os.getpid()); time.sleep(600)"
    command = [sys.executable, "-m", "cfglint", "run", "--", sys.executable, "-c", waiting]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        child = int(process.stderr.readline())
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def training(loss, step="loss.backward(); optimiser.step()", batches=10**9, optimiser="SGD(model.parameters(), 0.1)"):
    return f"""
        model = nn.Linear(2, 1)
        optimiser = torch.optim.{optimiser}
        scaler = getattr(torch.amp, 'GradScaler', torch.cuda.amp.GradScaler)()
        scaler = type(scaler)('cpu') if hasattr(torch.amp, 'GradScaler') else scaler
        for batch in range({batches}):
            optimiser.zero_grad()
            output = model(torch.ones(2)).sum()
            loss = {loss}
            {step}
    """


SCALED = "scaler.scale(loss).backward(); scaler.step(optimiser); scaler.update()"
NAN_LOSS, NAN_GRADIENT = "output * float('nan')", "(output * 0).sqrt()"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (training(NAN_LOSS), "the loss is not finite: it is nan"),
        (training("output + float('inf')"), "the loss is not finite: it is inf"),
        (training(NAN_GRADIENT), "the loss is finite, but a gradient is nan"),
        (training(NAN_LOSS, "optimiser.step(lambda: loss.backward())"), "the loss is not finite: it is nan"),
        (training(NAN_LOSS, "loss.backward()"), "the loss is not finite: it is nan"),
        (training(f"{NAN_LOSS} if batch else output", "loss.backward(); batch or optimiser.step()", 9), "the loss is"),
    ],
    ids=["nan", "inf", "gradient", "closure", "never steps", "stops stepping"],
)
def test_what_is_not_finite_fails_the_script(run, mm2, source, message):
    done = run(mm2, source, "--steps", "5")
    (finding,) = done.json["findings"]
    assert (done.returncode, finding["rule"]) == (1, "dry-run-non-finite-loss")
    assert finding["message"].startswith(message)
    assert "backward()" in Path("train.py").read_text().splitlines()[finding["line"] - 1]


@pytest.mark.torch
@pytest.mark.parametrize(
    ("source", "status"),
    [
        (training("output * 1e35", SCALED), 0),
        (training("output * 1e35", SCALED, optimiser="AdamW(model.parameters(), fused=True)"), 0),
        (training(NAN_LOSS, SCALED, batches=3), 1),
        (training(NAN_GRADIENT, SCALED), 1),
    ],
    ids=["overflow", "overflow in a fused optimiser", "nan loss", "nan gradient"],
)
def test_a_loss_scaler_may_overflow_but_must_find_a_scale(run, source, status):
    done = run(sys.executable, source)
    assert (done.returncode, done.json["verdict"]) == (status, ["passed", "failed"][status])


def test_a_script_that_hangs_is_incomplete_and_shows_where(run, mm2):
    done = run(mm2, "import time\ndef wait_for_peers():\n    time.sleep(600)\nwait_for_peers()", "--timeout", "10")
    (finding,) = done.json["findings"]
    assert (done.returncode, done.json["verdict"], finding["rule"]) == (2, "incomplete", "dry-run-timeout")
    assert finding["traceback"][-1].endswith("in wait_for_peers")


def test_a_script_that_makes_no_step_is_not_called_a_pass(run, mm2):
    done = run(mm2, "")
    assert (done.returncode, done.json["verdict"]) == (0, "incomplete")


COPIES_BETWEEN_DEVICES = """
    from torch.nn.parallel import comm
    comm._get_device_index = lambda device, *args, **kwargs: device  # So that two devices need no GPU.
    weight = torch.ones(2, requires_grad=True)
    (own,), (copy,) = comm.broadcast_coalesced([weight], ['cpu', 'meta'])
    assert own is weight and copy.is_meta and not copy.requires_grad
    assert [tensor.is_meta for tensor in comm.broadcast(weight, ['cpu', 'meta'])] == [False, True]
    assert not comm.nccl.is_available([]) and 'cfglint' in comm.nccl.is_available.__module__
"""


def test_data_parallel_copies_without_nccl(run, mm2):
    assert run(mm2, COPIES_BETWEEN_DEVICES).json["findings"] == []


@pytest.mark.torch
def test_data_parallel_copies_without_nccl_on_current_torch(run):
    assert run(sys.executable, COPIES_BETWEEN_DEVICES).json["findings"] == []


@pytest.mark.parametrize("stack", ["mm2", "mm3"])
def test_a_distributed_script_runs_under_the_guard(run, mm2, mm3, stack):
    source = """
        import os
        torch.distributed.init_process_group('gloo', f'file://{os.getcwd()}/group', rank=0, world_size=1)
        model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1))
        optimiser = torch.optim.SGD(model.parameters(), 0.1)
        torch.distributed.all_reduce(torch.ones(1))
        torch.distributed.all_gather_object([None], 'anything')
        torch.distributed.barrier()
        model(torch.ones(2)).sum().backward()
        optimiser.step()
    """
    done = run({"mm2": mm2, "mm3": mm3}[stack], source, env={"GLOO_SOCKET_IFNAME": "lo"})
    assert (done.json["findings"], done.json["verdict"]) == ([], "passed")


def test_every_optimiser_gets_its_turn(run, mm2):
    source = """
        critic, generator = (torch.optim.SGD(nn.Linear(1, 1).parameters(), 0.1) for _ in range(2))
        for _ in range(5):
            critic.step()
        F.cross_entropy(torch.ones(1, 2), torch.tensor([5]))
        generator.step()
    """
    assert violation(run(mm2, source))[0].startswith("label 5 reaches nll_loss")
