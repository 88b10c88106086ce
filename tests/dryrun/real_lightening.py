"""Run by a torch interpreter: `real_lightening.py GUEST_FOLDER`. Prints what the real and the lightened layers did."""

import importlib
import importlib.util
import io
import json
import os
import sys

import torch
from torch import nn

spec = importlib.util.spec_from_file_location("guest", os.path.join(sys.argv[1], "__init__.py"))
sys.modules["guest"] = importlib.util.module_from_spec(spec)
MODULES = ("drawing", "folding", "hollowing", "pooling")
drawing, folding, hollowing, pooling = (importlib.import_module(f"guest.dry_run.{name}") for name in MODULES)
drawing.FULLY_DRAWN = folding.EXACT_PRODUCTS = folding.SMALLEST_FOLDED = 0

torch.manual_seed(0)
image = torch.randn(2, 128, 6, 5).relu()
LAYERS = {
    "conv": (nn.Conv2d(128, 512, 3, padding=1), image),
    "channels last": (nn.Conv2d(128, 512, 1), image.contiguous(memory_format=torch.channels_last)),
    "transposed": (nn.ConvTranspose2d(128, 512, 2, stride=2), image),
    "linear": (nn.Linear(128, 512), image.permute(0, 2, 3, 1)),
    "grouped": (nn.Conv2d(128, 128, 1, groups=2), image),
    "grouped and transposed": (nn.ConvTranspose2d(128, 128, 1, groups=2), image),
    "loaded": (nn.Conv2d(128, 8, 1), image),
    "constant": (nn.Conv2d(128, 8, 1), image),
}
nn.init.ones_(LAYERS["constant"][0].weight)


def error_of(work):
    try:
        work()
    except RuntimeError as error:
        return str(error)[:60]
    return None


def change_input_in_place(layer, inputs):
    inputs = inputs.clone()
    outputs = layer(inputs)
    inputs += 1
    outputs.sum().backward()


def observe(layer, inputs):
    given, spoilt = inputs.clone().requires_grad_(), inputs.clone()
    spoilt[-1, -1, -1, -1] = float("nan")
    outputs = layer(given)
    gradients = torch.autograd.grad(outputs.square().sum(), [given, *layer.parameters()], create_graph=True)
    return {
        "scale": outputs.square().mean().sqrt().item(),
        "layout": [list(outputs.shape), outputs.stride()],
        "gradients": [[list(one.shape), bool(one.any())] for one in gradients],
        "second order": error_of(gradients[0].square().sum().backward),
        "keeps nan": bool(layer(spoilt).isnan().any()),
        "too few channels": error_of(lambda: layer(inputs[:, :64, :, :3])),
        "other type": error_of(lambda: layer(inputs.double())),
        "in place": error_of(lambda: change_input_in_place(layer, inputs.contiguous())),
    }


def observe_attention():
    """None where mmcv isn't installed."""
    if not importlib.util.find_spec("mmcv"):
        return None
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch as attend

    values, places, weights = torch.randn(2, 30, 8, 32), torch.rand(2, 50, 8, 1, 4, 2), torch.rand(2, 50, 8, 1, 4)
    inputs, levels = [one.requires_grad_() for one in (values, places, weights)], torch.tensor([[6, 5]])
    seen = []
    for loaded in ({values}, set()):
        function = folding.Folding(loaded, lambda how: None).of_attention(attend)
        outputs = function(values, levels, places, weights)
        gradients = torch.autograd.grad(outputs.square().sum(), inputs)
        seen.append(
            {
                "is exact": torch.equal(outputs, attend(values, levels, places, weights)),
                "scale": outputs.std().item(),
                "layout": [list(outputs.shape), outputs.stride()],
                "gradients": [bool(one.any()) for one in gradients],
                "other levels": error_of(lambda function=function: function(values, levels + 1, places, weights)),
            }
        )
    return seen


attention = observe_attention()
real = {name: observe(*case) for name, case in LAYERS.items()}
folding.Folding({LAYERS["loaded"][0].weight}, lambda how: None).install()
folded = {name: observe(*case) for name, case in LAYERS.items()}
scripted = list(torch.jit.script(LAYERS["conv"][0])(image).shape)
sides = [pooling.pooled_side(side, 4) for side in (100, 255, 512, 769, 1365, 2048)]

drawing.repeat_draws(lambda text: None)
wide = nn.Linear(256, 512)
nn.init.normal_(wide.weight, 1, 2)
drawn = [wide.weight.mean().item(), wide.weight.std().item(), len(wide.weight.detach().unique(dim=0))]

state = {**wide.state_dict(), "tied": wide.weight.detach(), "other": LAYERS["conv"][0].weight}
whole, hollow, hollower = io.BytesIO(), io.BytesIO(), hollowing.Hollowing(lambda how: None)
torch.save(state, whole)
with hollower.saving():
    torch.save(state, hollow)
loaded = torch.load(io.BytesIO(hollow.getvalue()))
saved = {
    "sizes": [whole.tell(), hollow.tell(), hollower.spared_bytes],
    "same": [name for name in state if torch.equal(state[name], loaded[name])],
}
seen = {"real": real, "folded": folded, "scripted": scripted, "sides": sides, "drawn": drawn, "saved": saved}
print(json.dumps({**seen, "attention": attention}))
