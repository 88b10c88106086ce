"""Makes wide layers quick on a CPU, where their weights are random anyway. The parent confirms any fault without this.

A layer's input channels are summed in groups, and so are its weights. It then computes what it would with another draw
of random weights of the same spread: its output has the true shape and scale, and depends on every value that it gets.
"""

from __future__ import annotations

import functools
import math
from typing import Any, Callable, NamedTuple

import torch

from ..guard.install import replace_operator
from ..importing import when_imported

EXACT_PRODUCTS = 5e9  # A job with no more multiplications than these is quick as it is.
SMALLEST_FOLDED = 1e7
FEWEST_CHANNELS = 8
SAMPLED_VALUES = 4096
LARGEST_MEAN = 0.2  # In standard deviations.
FOLDS = (32, 16, 8, 6, 4, 2)
ATTENTION_FOLD = 16
ANNOUNCEMENT = "wide layers with random weights summed their input channels in groups"


class Layer(NamedTuple):
    """A kind of layer's function: which of its arguments is the weight, and the axes that hold the input channels."""

    weight: int = 1
    input_axis: int = 1
    weight_axis: int = 1


LAYERS = {
    "linear": Layer(input_axis=-1),
    "conv2d": Layer(),
    "conv3d": Layer(),
    "conv_transpose2d": Layer(weight_axis=0),
}


@functools.lru_cache(maxsize=None)
def _shares(count: int) -> tuple[float, ...]:
    """Their sum is the root of `count`, and the sum of their squares is `count`. That keeps a layer's gain."""
    return tuple(math.sqrt(1 / count) + (-1) ** turn * math.sqrt(1 - 1 / count) for turn in range(count))


def _folded(tensor: Any, axis: int, shares: Any) -> Any:
    shape = list(tensor.shape)
    shape[axis] //= len(shares)
    grouped = tensor.reshape(tensor.shape[:axis].numel(), len(shares), -1)
    return torch.bmm(shares.expand(len(grouped), 1, -1), grouped).view(shape)


def _unfolded(gradient: Any, axis: int, shares: Any) -> Any:
    shape = list(gradient.shape)
    shape[axis] *= len(shares)
    return (gradient.reshape(gradient.shape[:axis].numel(), 1, -1) * shares[:, None]).reshape(shape)


class _Fold(torch.autograd.Function):  # type: ignore[misc]
    """It holds both tensors as the real layer does, so that changing either in place still stops the backward pass."""

    @staticmethod
    def forward(context: Any, inputs: Any, weight: Any, layer: Layer, count: int) -> Any:
        shares = inputs.new_tensor(_shares(count))
        context.ways = (layer.input_axis, shares), (layer.weight_axis, shares / math.sqrt(count))
        context.save_for_backward(inputs, weight)
        folded = [_folded(tensor, *way) for tensor, way in zip((inputs, weight), context.ways)]
        context.mark_non_differentiable(*(one for one, needs in zip(folded, context.needs_input_grad) if not needs))
        return tuple(folded)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        sides = zip(context.saved_tensors, gradients, context.ways)
        return (*(_unfolded(one, *way) if saved.requires_grad else None for saved, one, way in sides), None, None)


def _has_channels_last(inputs: Any) -> bool:
    return inputs.dim() == 4 and not inputs.is_contiguous() and bool(inputs.permute(0, 2, 3, 1).is_contiguous())


def _fold(inputs: Any, weight: Any, layer: Layer, count: int) -> Any:
    """The inputs keep their layout, which a convolution passes on, and which decides whether a later `view` works."""
    if layer.input_axis == -1 or not _has_channels_last(inputs):
        return _Fold.apply(inputs, weight, layer, count)
    inputs, weight = _Fold.apply(inputs.permute(0, 2, 3, 1), weight, layer._replace(input_axis=-1), count)
    return inputs.permute(0, 3, 1, 2), weight


class Folding:
    """
    Args:
        loaded: the parameters whose values come from a checkpoint. Their layers stay exact.
        announce: is told, before each layer that is folded.
    """

    def __init__(self, loaded: set[Any], announce: Callable[[str], None]) -> None:
        self._loaded, self._announce = loaded, announce
        self._products = 0

    def install(self) -> None:
        for name, layer in LAYERS.items():
            replace_operator(torch.nn.functional, name, self.of(getattr(torch.nn.functional, name), layer))
        when_imported("mmcv.ops.deform_conv", self._watch("deform_conv2d", Layer(weight=2)))
        when_imported("mmcv.ops.modulated_deform_conv", self._watch("modulated_deform_conv2d", Layer(weight=3)))
        when_imported("mmcv.ops.multi_scale_deform_attn", self._watch_attention)

    def _watch_attention(self, module: Any) -> None:
        attend = module.multi_scale_deformable_attn_pytorch
        module.multi_scale_deformable_attn_pytorch = self.of_attention(attend)

    def of_attention(self, attend: Callable[..., Any]) -> Callable[..., Any]:
        """Deformable attention treats each channel of a head alike, so a group of them can share one result."""

        def folding(values: Any, *args: Any) -> Any:
            can_fold = _is_plain(values) and values.dim() == 4 and values.shape[-1] % ATTENTION_FOLD == 0
            if not can_fold or self._loaded or self._products < EXACT_PRODUCTS:
                return attend(values, *args)
            self._announce(ANNOUNCEMENT)
            batch, keys, heads, _ = values.shape
            sums = values.reshape(batch, keys, heads, ATTENTION_FOLD, -1).sum(3) / math.sqrt(ATTENTION_FOLD)
            attended = attend(sums, *args)
            return attended.view(*attended.shape[:2], heads, -1).repeat(1, 1, 1, ATTENTION_FOLD).flatten(2)

        return folding

    def _watch(self, name: str, layer: Layer) -> Callable[[Any], None]:
        return lambda module: setattr(module, name, self.of(getattr(module, name), layer))

    def of(self, function: Callable[..., Any], layer: Layer) -> Callable[..., Any]:
        def folding(*args: Any, **kwargs: Any) -> Any:
            count = self._count(args, layer) if len(args) > layer.weight else 1
            if count == 1:
                return function(*args, **kwargs)
            self._announce(ANNOUNCEMENT)
            inputs, weight = _fold(args[0], args[layer.weight], layer, count)
            return function(inputs, *args[1 : layer.weight], weight, *args[layer.weight + 1 :], **kwargs)

        return folding

    def _count(self, args: Any, layer: Layer) -> int:
        """How many channels go into one. It is 1 for any call that may be refused, or whose layout may matter."""
        inputs, weight = args[0], args[layer.weight]
        if not (_is_plain(inputs) and _is_plain(weight) and weight.dim() > 1) or torch._C._get_tracing_state():
            return 1
        is_linear = layer.input_axis == -1
        has_usual_layout = weight.is_contiguous() and (inputs.is_contiguous() or _has_channels_last(inputs))
        if not is_linear and not (inputs.dim() == weight.dim() and has_usual_layout):
            return 1
        channels = weight.shape[layer.weight_axis]
        if inputs.shape[layer.input_axis] != channels or not channels or _has_groups(args, layer):
            return 1
        products = inputs.numel() * weight.numel() // channels
        self._products += products
        if products < SMALLEST_FOLDED or self._products < EXACT_PRODUCTS or not self._is_random(weight, is_linear):
            return 1
        return next((count for count in FOLDS if channels % count == 0 and channels >= count * FEWEST_CHANNELS), 1)

    def _is_random(self, weight: Any, is_linear: bool) -> bool:
        """A kernel may be made from a parameter, as when it is standardised. Such a matrix may be data.

        Weights that aren't spread around 0 have a gain that folding wouldn't keep.
        """
        is_parameter = isinstance(weight, torch.nn.Parameter)
        may_be_known = weight in self._loaded if is_parameter else bool(self._loaded) or is_linear
        if may_be_known:
            return False
        sample = weight.detach().reshape(-1)[:SAMPLED_VALUES].numpy()
        return bool(abs(sample.mean()) <= LARGEST_MEAN * sample.std())


def _is_plain(tensor: Any) -> bool:
    is_tensor = type(tensor) in (torch.Tensor, torch.nn.Parameter)
    if not is_tensor or tensor.device.type != "cpu":
        return False
    return bool(tensor.dtype == torch.float32 and tensor.layout == torch.strided and tensor.dim() > 0)


def _has_groups(args: Any, layer: Layer) -> bool:
    """Groups that the weight's shape doesn't show: a transposed layer's, and those of a deformable one's offsets."""
    if layer.weight > 1:
        return bool(args[1].shape[1] != 2 * args[layer.weight].shape[2:].numel())
    return layer.weight_axis == 0 and len(args) > 6 and args[6] != 1
