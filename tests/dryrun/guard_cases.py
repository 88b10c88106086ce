"""Run by a torch interpreter: `guard_cases.py GUEST_FOLDER DEVICE MECHANISM`. Prints what the guard made of each case.

Each case takes one number, which is in range in one call and out of range in another. Plain torch on the CPU is asked
first, so that the guard is held to what torch itself accepts.
"""

import copy
import importlib
import importlib.util
import json
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
from torch import nn

guest, DEVICE, mechanism = sys.argv[1:]
device = "cpu"


def t(*values):
    return torch.tensor(values, device=device)


def scores(*shape):
    return torch.ones(*shape, device=device, requires_grad=True)


def in_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def in_replicas(label):
    """`parallel_apply` is what starts DataParallel's threads, and it needs a GPU."""
    losses, inputs = [nn.CrossEntropyLoss()] * 2, [(scores(1, 3), t(0)), (scores(1, 3), t(label))]
    if device == "cpu":
        return [in_thread(lambda loss=loss, pair=pair: loss(*pair)) for loss, pair in zip(losses, inputs)]
    return nn.parallel.parallel_apply(losses, inputs, devices=[0, 0])


def assign(index):
    torch.zeros(3, device=device)[t(index)] = 1


def in_inference_mode(label):
    with torch.inference_mode():
        return F.cross_entropy(torch.ones(1, 3, device=device), t(label))


CASES = {
    "cross_entropy": (lambda x: F.cross_entropy(scores(2, 3), t(0, x)).backward(), 2, 3),
    "negative label": (lambda x: F.cross_entropy(scores(2, 3), t(0, x)), -100, -1),
    "no batch": (lambda x: F.nll_loss(scores(3), t(x)[0]), 2, 3),
    "pixels": (lambda x: F.cross_entropy(scores(1, 3, 1, 2), t([[0, x]]), ignore_index=255), 255, 254),
    "voxels": (lambda x: F.cross_entropy(scores(1, 3, 1, 1, 2), t([[[0, x]]]), label_smoothing=0.1), 2, 3),
    "inference mode": (in_inference_mode, 2, 3),
    "one_hot": (lambda x: F.one_hot(t(0, x), num_classes=3), 2, 3),
    "gather": (lambda x: scores(1, 2).gather(-1, t([x])), 1, 2),
    "negative gather": (lambda x: torch.gather(scores(1, 2), dim=1, index=t([x])), 0, -1),
    "scatter": (lambda x: torch.zeros(1, 3, device=device).scatter_(1, t([x]), 1), 2, 3),
    "scatter_add": (lambda x: scores(3).scatter_add(0, t(x), t(1.0)), 2, 3),
    "index_select": (lambda x: scores(3, 5).index_select(0, t(x)), 2, 3),
    "embedding": (lambda x: F.embedding(t(x), scores(4, 2)), 3, 4),
    "embedding_bag": (lambda x: F.embedding_bag(t([x]), scores(4, 2)), 3, 4),
    "binary_cross_entropy": (lambda x: F.binary_cross_entropy(t(x), t(1.0)), 1.0, 1.5),
    "nan probability": (lambda x: F.binary_cross_entropy(t(float(x)), t(1.0)), "0", "nan"),
    "thread": (in_replicas, 2, 3),
}
if mechanism == "modes":
    CASES["indexing"] = (lambda x: scores(2, 3)[:, t(x)], -3, -4)
    CASES["after a mask"] = (lambda x: scores(1, 2, 3)[t([True, False]), t(x)], 2, 3)
    CASES["assignment"] = (assign, 2, 3)


def raises(function, *arguments):
    try:
        function(*arguments)
    except (IndexError, RuntimeError):
        return True
    return False


def scripted(labels: torch.Tensor):
    return F.one_hot(labels, 3).gather(1, labels[:, None])


class Subclass(torch.Tensor):
    pass


def harmless():
    """What the guard must leave alone."""
    model = copy.deepcopy(nn.Linear(2, 3).to(device))
    F.cross_entropy(model(scores(2, 2)), t([0.5, 0.5, 0], [0, 0, 1])).backward()
    torch.optim.Adam(model.parameters()).step()
    assert scores(2, 3)[t(False, False), t(7)].tolist() == []
    assert torch.eye(2).to_sparse().index_select(0, torch.tensor([-1])).shape == (1, 2)
    assert (Subclass([1]) + torch.Tensor([2]).as_subclass(Subclass)).tolist() == [3]
    assert F.one_hot(t(4)).shape == (1, 5)
    assert torch.ones(3, device="meta").gather(0, torch.ones(1, dtype=torch.long, device="meta")).shape == (1,)
    assert torch.jit.script(scripted)(t(2)).tolist() == [[1]]
    layers = nn.Sequential(nn.Conv2d(1, 1, 1), nn.BatchNorm2d(1)).to(device).eval()
    assert torch.jit.trace(layers, scores(1, 1, 2, 2))(scores(3, 1, 2, 2)).shape == (3, 1, 2, 2)
    assert torch.jit._get_trace_graph(layers, scores(1, 1, 2, 2))[1].shape == (1, 1, 2, 2)
    assert pickle.loads(pickle.dumps(F.one_hot)) is F.one_hot
    assert threading.active_count() == 1


def record_stream():
    if device != "cpu":
        return t(1.0).record_stream(torch.cuda.Stream())
    is_old = torch.__version__.startswith("1.")
    return t(1.0).record_stream(torch.Stream(0) if is_old else torch.Stream(stream_id=0, device_index=0, device_type=1))


def step_together(optimiser, **options):
    weight = nn.Parameter(t(1.0))
    weight.grad = t(1.0)
    optimiser([weight], lr=0.1, **options).step()
    return weight.tolist()


# What only a job on a GPU calls. On a CPU most get as far as the backend, which refuses them.
ONLY_ON_A_GPU = {
    "record_stream": record_stream,
    "pin_memory": lambda: torch.ones(1).pin_memory().is_pinned(),
    "copy": lambda: torch.ones(1).to("cuda", non_blocking=True).tolist(),
    "legacy type": lambda: torch.ones(1).type("torch.cuda.FloatTensor").tolist(),
    "legacy constructor": lambda: torch.cuda.LongTensor([1]).tolist(),
    "unscale": lambda: torch._amp_foreach_non_finite_check_and_unscale_([t(1.0)], t(0.0), t(1.0)),
    "update scale": lambda: torch._amp_update_scale_(t(1.0), t(0).int(), t(0.0), 2.0, 0.5, 2000).tolist(),
    "foreach": lambda: step_together(torch.optim.AdamW, foreach=True),
    "fused": lambda: step_together(torch.optim.Adam, fused=True),
    "cudnn": lambda: (
        torch.cudnn_batch_norm(scores(2, 1, 2, 2), t(1.0), t(0.0), t(0.0), t(1.0), True, 0.1, 1e-5)[0].shape
    ),
    "SyncBN": lambda: torch.batch_norm_stats(t([1.0], [3.0]), 1e-5)[0].tolist(),
    "generator": lambda: torch.randperm(3, generator=torch.Generator(device).manual_seed(0), device=device).tolist(),
    "storage": lambda: t(1.0).set_(t(2.0).storage()).tolist(),
}


def outcomes():
    found = {}
    for name, call in ONLY_ON_A_GPU.items():
        try:
            found[name] = repr(call())
        except Exception as error:
            found[name] = f"{type(error).__name__}: {str(error)[:40]}"
    return found


plain = {name: [raises(case, good), raises(case, bad)] for name, (case, good, bad) in CASES.items()}
spec = importlib.util.spec_from_file_location("guest", f"{guest}/__init__.py")
sys.modules["guest"] = importlib.util.module_from_spec(spec)
seen, results, device = [], {}, DEVICE
guard = importlib.import_module("guest.guard.install").Guard(
    lambda found, operator, device: seen.append((operator, found))
)
unguarded = outcomes()
guard.install(may_use_modes=mechanism == "modes")

if importlib.util.find_spec("mmcv") and mechanism == "modes":
    from mmcv.ops import sigmoid_focal_loss

    assert raises(sigmoid_focal_loss, scores(2, 3), t(3, 4))
    results["focal"] = [part for operator, found in seen for part in (operator, found.values, found.high)]
    seen.clear()
for name, (case, good, bad) in CASES.items():
    refused_good, refused_bad = raises(case, good), raises(case, bad)
    found = [[violation.values, violation.high] for _, violation in seen]
    results[name] = {"torch": plain[name], "guarded": [refused_good, refused_bad], "found": found, "bad": str(bad)}
    seen.clear()
harmless()
assert outcomes() == unguarded, (outcomes(), unguarded)
assert not seen
print(json.dumps(results))
