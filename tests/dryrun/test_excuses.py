"""A job is excused only for a real difference between it and the dry run."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from dryrun.jobs import TORCH_ONLY, statuses, why_skipped, with_hook
from support import only, rules_of

from cfglint.dryrun import memory
from cfglint.dryrun.attempts import next_request
from cfglint.dryrun.worker import Outcome
from cfglint.guest.dry_run import device
from cfglint.guest.dry_run.reporter import CannotRun
from cfglint.guest.protocol import Crash, Device, Sharing, Stack, Stage
from cfglint.guest.request import Program, Request

GIB = 2**30
CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
COLLECTIVE = "total = torch.ones(1); torch.distributed.all_reduce(total); assert total == 1"
NO_KERNEL = "no kernel image is available for execution on the device"


@pytest.fixture
def unimportable(project, monkeypatch):
    def refuse(module, message):
        Path("site").mkdir()
        Path("site/sitecustomize.py").write_text(
            "import sys\nclass Refuse:\n    def find_spec(self, name, *rest):\n"
            f"        if name == {module!r} and 'dry_run.worker' in open('/proc/self/cmdline').read():\n"
            f"            raise ImportError({message!r})\nsys.meta_path.insert(0, Refuse())\n"
        )
        monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))

    return refuse


@pytest.mark.parametrize(
    ("module", "message"),
    [("torch", "libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent"), ("mmcv._ext", "libcudart.so.11.0: cannot open")],
)
def test_what_does_not_import_fails_the_job(dry_run, unimportable, module, message):
    unimportable(module, message)
    report = dry_run(CASCADE)
    assert (report.exit_code, statuses(report)) == (1, ["failed"])
    assert only(report).summary.endswith(f": ImportError: {message}")


def test_the_drivers_own_library_comes_with_a_gpu(dry_run, unimportable):
    unimportable("mmcv._ext", "libcuda.so.1: cannot open shared object file")
    report = dry_run(CASCADE)
    assert (report.exit_code, report.verdict, report.findings) == (0, "incomplete", [])
    assert "it needs a GPU" in why_skipped(report)


@pytest.mark.parametrize(
    ("options", "found", "status"),
    [
        ({"distributed": False}, ["error dry-run-crash"], "failed"),
        ({"distributed": True}, [], "passed"),
        ({}, ["warning dry-run-crash"], "passed"),
    ],
)
def test_a_collective_call_needs_a_launcher(dry_run, options, found, status):
    report = dry_run(*with_hook(COLLECTIVE), **options)
    assert (rules_of(report), statuses(report)) == (found, [status])


def test_what_follows_a_collective_call_is_checked_too(dry_run):
    assert "ZeroDivisionError" in only(dry_run(*with_hook(COLLECTIVE + "; 1 / 0"), gpus=2)).summary


def test_what_minds_the_guard_is_run_under_the_plainer_one(dry_run):
    body = "assert not torch._C._len_torch_dispatch_stack(), 'not under a TorchDispatchMode'"
    report = dry_run(*with_hook(body))
    assert (report.findings, statuses(report)) == ([], ["passed"])
    assert "the guard left indexing unchecked" in report.dry_runs[0].notes


def test_a_killed_dry_run_is_incomplete(dry_run):
    report = dry_run(*with_hook("os.kill(os.getpid(), 9)"))
    assert (report.exit_code, report.verdict, report.dry_runs) == (2, "incomplete", [])


def test_a_job_that_was_given_a_gpu_fails_without_cuda(dry_run):
    report = dry_run(TORCH_ONLY, has_allocated_gpu=True)
    assert (report.exit_code, statuses(report)) == (1, ["failed"])
    assert only(report).summary.endswith("was built without CUDA")


def test_an_operator_that_only_prints_its_failure_fails_the_job(dry_run):
    line = f"error in ms_deformable_im2col_cuda: {NO_KERNEL}"
    report = dry_run(*with_hook(f"__import__('ctypes').CDLL(None).printf(b'{line}\\n')"))
    assert only(report).summary == f"a compiled operator can't run on this GPU: {line}"


def torch_with(monkeypatch, **cuda):
    """What `device` asks of a torch that has a GPU."""

    def ones(*args, **kwargs):
        raise RuntimeError(cuda["error"])

    functions = SimpleNamespace(is_available=lambda: True, memory_reserved=lambda _: cuda.get("reserved", 0), **cuda)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=functions, ones=ones, __version__="1.7.1"))


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (f"CUDA error: {NO_KERNEL}", device.BrokenGPU),
        ("CUDA error: uncorrectable ECC error encountered", device.BrokenGPU),
        ("CUDA error: all CUDA-capable devices are busy or unavailable", CannotRun),
        ("CUDA error: out of memory", CannotRun),
    ],
)
def test_a_gpu_that_does_not_work_is_told_from_one_that_is_taken(monkeypatch, error, raised):
    torch_with(monkeypatch, error=error)
    with pytest.raises(raised, match=error):
        device.take_device("auto", has_allocated_gpu=False)


@pytest.mark.parametrize(
    ("total", "used", "reserved", "is_shared"),
    [(80, 0.6, 0, False), (80, 5.6, 0, True), (80, 71, 70, False), (4, 1.2, 0, True)],
)
def test_whether_a_gpu_is_shared(monkeypatch, total, used, reserved, is_shared):
    torch_with(monkeypatch, mem_get_info=lambda _: ((total - used) * GIB, total * GIB), reserved=reserved * GIB)
    assert device.is_shared(device.NEW_CONTEXT_BYTES) is is_shared


def test_an_old_torch_can_not_tell(monkeypatch):
    torch_with(monkeypatch)
    assert device.is_shared(device.NEW_CONTEXT_BYTES) is None


def on_gpu(*looks, events=()):
    return Outcome([Device("cuda:0"), *map(Sharing, looks), *events])


@pytest.mark.parametrize(
    "error",
    [
        "OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB (GPU 0; 10.76 GiB total capacity",
        "RuntimeError: HIP out of memory. Tried to allocate 2.00 GiB",
        "RuntimeError: HIP error: hipErrorOutOfMemory",
        "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "RuntimeError: Unable to find a valid cuDNN algorithm to run convolution",
    ],
)
def test_a_full_gpu_is_certain_only_if_the_job_had_it_alone(error):
    assert memory.shortage(error, on_gpu(False, False)) == ("cuda:0", None)
    assert memory.shortage(error, on_gpu(False, True)) == ("cuda:0", "other programs were using that GPU")
    assert "can't tell" in memory.shortage(error, on_gpu(None, None)).doubt


def test_other_errors_on_a_gpu():
    unclear = "RuntimeError: cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"
    assert (memory.shortage(unclear, on_gpu(False)), memory.shortage(unclear, on_gpu(True)).device) == (None, "cuda:0")
    on_host = "RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 99 bytes"
    assert memory.shortage(on_host, on_gpu(False)) == ("the CPU", "the job's own machine may have more")


@pytest.mark.parametrize(("text", "is_retried"), [("unknown parameter type", True), ("CUDA out of memory", False)])
def test_an_operator_that_fails_under_the_guard_on_a_gpu_is_tried_without_it(text, is_retried):
    outcome = on_gpu(False, events=[Crash(Stage("train"), Stack(), "RuntimeError", text, may_mind_guard=True)])
    request = Request("config.py", "mmdet", True, Program(), (), {}, None, None, {})
    assert next_request(request, outcome).may_use_modes is not is_retried
