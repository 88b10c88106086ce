"""Each fault, and the look-alikes that are fine: what cfglint reports, and what the real mmseg then does."""

from typing import NamedTuple

import numpy as np
import pytest
from oracle import FrameworkError
from segmenters import MMSEG_0, MMSEG_1, NAMES, dataset, mask, masks, photo, sample, write
from support import rules_of


class Case(NamedTuple):
    """`says` is in the finding. `raises` is in the framework's traceback; without it, training ends normally."""

    edit: str = ""
    files: dict = {}
    finding: str = ""
    says: str = ""
    raises: str = ""
    gpus: int = None


def both(setting):
    return f"train.update({setting}); val.update({setting})\n"


def step(steps, position, transform):
    return f"{steps}_steps.insert({position}, dict(type={transform}))\n"


HEAD = "model['decode_head']"
PADDING = "model['data_preprocessor']"
VOID_3 = f"{HEAD}['ignore_index'] = model['auxiliary_head']['ignore_index'] = 3\n"
METRIC_3 = "val_evaluator['ignore_index'] = 3\n"
BINARY = f"""
train['metainfo'] = val['metainfo'] = dict(classes=('background', 'crack'))
del model['auxiliary_head']
{HEAD}['num_classes'] = 2
"""
SIGMOID = f"{HEAD}['loss_decode'] = dict(type='CrossEntropyLoss', use_sigmoid=True)\n"
CV2 = "train_steps[1]['imdecode_backend'] = val_steps[1]['imdecode_backend'] = 'cv2'\n"
WEIGHTS = f"{HEAD}['loss_decode'] = dict(type='CrossEntropyLoss', class_weight=[1.0, 2.0, 2.0])\n"
PSP = f"{HEAD}.update(type='PSPHead', norm_cfg=dict(type='%s')); del {HEAD}['num_convs']\n"
UNET = """
model['backbone'] = dict(type='UNet', base_channels=4)
model['decode_head']['in_index'] = model['auxiliary_head']['in_index'] = 4
"""
VOC = both("type='PascalVOCDataset', metainfo=dict(classes=('background', 'cat', 'dog'))")
VOC += "train['ann_file'], val['ann_file'] = 'train.txt', 'val.txt'"
LISTS = {"train.txt": "0\n1\n", "val.txt": "6\n7\n"}
RELABEL = {
    "relabel.py": """
from mmseg.registry import TRANSFORMS
@TRANSFORMS.register_module()
class Binarise:
    def __call__(self, results):
        results['gt_seg_map'] = results['gt_seg_map'] // 255
        return results
"""
}
OWN = {
    "own.py": """
from mmseg.datasets import BaseSegDataset, LoadAnnotations
from mmseg.models import EncoderDecoder, SegDataPreProcessor
from mmseg.registry import DATASETS, MODELS, TRANSFORMS
import torch
@MODELS.register_module()
class Binarising(SegDataPreProcessor):
    def forward(self, data, training=False):
        for sample in data['data_samples']:
            sample.gt_sem_seg.data //= 255
        return super().forward(data, training)
@MODELS.register_module()
class Merging(EncoderDecoder):
    def loss(self, inputs, samples):
        for sample in samples:
            sample.gt_sem_seg.data.clamp_(max=1)
        return super().loss(inputs, samples)
@MODELS.register_module()
class KeepsTheSize(EncoderDecoder):
    def postprocess_result(self, logits, samples):
        for sample in samples:
            sample.set_metainfo(dict(ori_shape=sample.img_shape))
        return super().postprocess_result(logits, samples)
@MODELS.register_module()
class Nameless(torch.nn.Module):
    def forward(self, logits, labels, **rest):
        return logits.mean()
@MODELS.register_module()
class SoftTargets(torch.nn.Module):
    loss_name = 'loss_soft'
    def forward(self, logits, labels, **rest):
        return torch.nn.functional.binary_cross_entropy_with_logits(logits[:, 0], labels / 255)
@DATASETS.register_module()
class FindsMasks(BaseSegDataset):
    def get_data_info(self, index):
        info = super().get_data_info(index)
        return dict(info, seg_map_path=info['img_path'].replace('images', 'masks').replace('.jpg', '.png'))
@TRANSFORMS.register_module()
class LoadColours(LoadAnnotations):
    def _load_seg_map(self, results):
        super()._load_seg_map(results)
        results['gt_seg_map'] = results['gt_seg_map'][..., 0]
"""
}
OWN_SCORE = {
    "own.py": """
from mmseg.datasets import DATASETS, CustomDataset
@DATASETS.register_module()
class Polyps(CustomDataset):
    def pre_eval(self, predictions, indices):
        return [1.0]
    def evaluate(self, results, **rest):
        return dict(dice=sum(results))
"""
}
IMPORT_OWN = "custom_imports = dict(imports=['own'])\n"
OHEM = f"{HEAD}['sampler'] = dict(type='OHEMPixelSampler', min_kept=9, thresh=%s)\n"
OCR = "dict(type='OCRHead', num_classes=3, in_index=0, in_channels=4, channels=4, ocr_channels=4)"
CASCADE = f"model.update(type='CascadeEncoderDecoder', decode_head=[dict(head), {OCR}], num_stages=%d)"
FOUR_BANDS = f"""
model['backbone']['in_channels'] = 4
{PADDING}.update(mean=[0] * 4, std=[255] * 4)
train_steps[0]['color_type'] = val_steps[0]['color_type'] = 'unchanged'
"""
WITH_ALPHA = {f"images/{name}.jpg": photo(mode="RGBA", kind="PNG") for name in NAMES}
SMALL, LARGE = sample("train/2", (24, 24)), sample("train/2", (40, 32))
FROM_ONE, WITH_255 = masks((0, 1, 2, 3)), masks((0, 1, 2, 255))
NO_PNG = {f"masks/{name}.png": None for name in NAMES}
BOUNDS, SHAPES, AXES = "is out of bounds", "The shape of the mask", "spatial targets|size"

MORE = "more = dict(train, data_prefix=dict(img_path='images/more', seg_map_path='masks/more'))\n"
MORE_FILES = sample("more/8", (32, 32))
# fmt: off
MMSEG_1_CASES = {
    "clean": Case(),
    "palette masks": Case(files=masks(mode="P")),
    "colour mask": Case("", {"masks/train/3.png": mask(mode="RGB")}, "error mask-in-colour", "train/3.png", AXES),
    "grey with alpha": Case("", masks(mode="LA"), "error mask-in-colour", "first channel", AXES),
    "palette under cv2": Case(CV2, masks(mode="P"), "error mask-in-colour", "'pillow'", AXES),
    "1-bit": Case(BINARY, masks((0, 255), mode="1")),
    "1-bit under cv2": Case(BINARY + CV2, masks((0, 255), mode="1"), "error foreground-ignored", "1-bit"),
    "black and white": Case(BINARY, masks((0, 255)), "error foreground-ignored", "6 of 6 training masks"),
    "some black and white": Case(
        BINARY, {**masks((0, 1)), "masks/train/1.png": mask((0, 255))}, "warning foreground-ignored", "train/1.png"),
    "white outlines": Case(BINARY, {**masks((0, 1, 255)), "masks/train/1.png": mask((0, 255))}),
    "black and white, mapped": Case(
        BINARY + "custom_imports = dict(imports=['relabel'])\n" + step("train", 2, "'Binarise'")
        + step("val", 2, "'Binarise'"), {**masks((0, 255)), **RELABEL}),
    "jpeg masks": Case(
        both("seg_map_suffix='.jpg'"), masks((0, 2, 255), suffix=".jpg", kind="JPEG"), "error mask-lossy", "PNG",
        BOUNDS),
    "16-bit": Case("", masks((0, 1, 2, 65535), dtype=np.uint16)),
    "16-bit wraps": Case("", masks((0, 256, 513), dtype=np.uint16), "error mask-values-truncated", "513 becomes 1"),
    "fractions": Case(
        both("seg_map_suffix='.tif'"), masks((0, 0.5, 1), suffix=".tif", kind="TIFF", dtype=np.float32),
        "error mask-values-truncated", "fractions"),
    "grey levels": Case("", masks((0, 38, 75)), "error label-out-of-range", "map 0, 38 and 75", BOUNDS),
    "from one": Case("", masks((1, 2, 3)), "error label-out-of-range", "from 1: set reduce_zero_label", BOUNDS),
    "from one, reduced": Case(both("reduce_zero_label=True"), FROM_ONE),
    "reduced in training only": Case(
        "train['reduce_zero_label'] = True", FROM_ONE, "error reduce-zero-label-mismatch", "=True in both"),
    "splits numbered differently": Case("train['reduce_zero_label'] = True", masks((0, 1, 2, 3), under="train")),
    "reduced by the loader only": Case(
        "train_steps[1]['reduce_zero_label'] = True", {},
        "error reduce-zero-label-mismatch", "LoadAnnotations", "Initialize dataset with"),
    "background reduced": Case(both("reduce_zero_label=True"), {}, "error background-dropped", "'weed' gets no"),
    "subset": Case(VOC, {**LISTS, **masks((0, 8, 12, 15))}),
    "own numbers under a stock type": Case(VOC, LISTS, "error masks-renumbered", "1 as 'aeroplane'"),
    "own names under a stock type": Case(
        both("type='PascalVOCDataset', ann_file=''"), {}, "error classes-not-subset", "'crop'", "not a subset"),
    "void 3": Case(VOID_3 + METRIC_3, FROM_ONE),
    "void 3, not in the metric": Case(VOID_3, FROM_ONE, "error ignore-index-mismatch", "IoUMetric"),
    "void 3, not in one head": Case(
        f"{HEAD}['ignore_index'] = 3\n" + METRIC_3, FROM_ONE, "error ignore-index-mismatch", "auxiliary_head", BOUNDS),
    "void 3, only in the dataset": Case(
        both("ignore_index=3"), FROM_ONE, "error ignore-index-mismatch", "decode_head", BOUNDS),
    "void 3, not in a loss": Case(
        VOID_3 + METRIC_3 + f"{HEAD}['loss_decode'] = dict(type='TverskyLoss')", FROM_ONE,
        "error ignore-index-mismatch", "TverskyLoss"),
    "void 3, padded with 255": Case(VOID_3 + METRIC_3, SMALL, "error fill-not-ignored", "train/2.jpg", BOUNDS),
    "void 3, rotated with 255": Case(
        VOID_3 + METRIC_3 + step("train", 2, "'RandomRotate', prob=1, degree=(30, 40)"), {}, "error fill-not-ignored",
        "RandomRotate", BOUNDS),
    "void 3, reduced to 255": Case(
        VOID_3 + METRIC_3 + "train['reduce_zero_label'] = True", masks((0, 1, 2, 3), under="train"),
        "error fill-not-ignored", "always write 255", BOUNDS),
    "padded with a class": Case(f"{PADDING}['seg_pad_val'] = 0", SMALL, "warning fill-not-ignored", "seg_pad_val=0"),
    "class ignored but scored": Case(f"{HEAD}['ignore_index'] = 0", {}, "error class-ignored", "'background'"),
    "class not scored": Case("val_evaluator['ignore_index'] = 0", {}, "warning class-ignored", "IoUMetric"),
    "one channel": Case(BINARY + SIGMOID + f"{HEAD}['out_channels'] = 1", masks((0, 1))),
    "one channel, counted as one": Case(BINARY + SIGMOID + f"{HEAD}['num_classes'] = 1", masks((0, 1))),
    "one channel, grey foreground": Case(
        BINARY + SIGMOID + f"{HEAD}['num_classes'] = 1", masks((0, 128)), "error loss-channels-mismatch", "above 1",
        "at most 2 classes"),
    "one channel, softmax": Case(
        BINARY + f"{HEAD}['out_channels'] = 1", masks((0, 1)), "error loss-channels-mismatch", "use_sigmoid", BOUNDS),
    "one channel, Dice": Case(
        BINARY + f"{HEAD}.update(out_channels=1, loss_decode=dict(type='DiceLoss'))", masks((0, 1)),
        "error loss-channels-mismatch", "background"),
    "one channel, three classes": Case(
        SIGMOID + f"{HEAD}['out_channels'] = 1", {}, "error loss-channels-mismatch", "=3", "at most 2 classes"),
    "stale out_channels": Case(
        f"{HEAD}['out_channels'] = 2", {}, "error loss-channels-mismatch", "=3", "out_channels should be"),
    "weights under a sigmoid": Case(
        WEIGHTS + f"{HEAD}['loss_decode']['use_sigmoid'] = True", {}, "error loss-channels-mismatch", "width",
        "must match"),
    "one class": Case(
        BINARY + SIGMOID + f"{HEAD}['num_classes'] = 1; train['metainfo']['classes'] = ('crack',)", masks((0, 1)),
        "error single-class", "('background', 'crack')"),
    "OhemCrossEntropy": Case(
        f"{HEAD}['loss_decode'] = dict(type='OhemCrossEntropy')", {}, "error loss-unusable", "weight", "TypeError"),
    "loss name": Case(
        f"{HEAD}['loss_decode'] = dict(type='DiceLoss', loss_name='dice')", {}, "error loss-unusable", "loss_dice"),
    "weights, nothing ignored": Case(WEIGHTS),
    "mask of another size": Case(
        "", {"masks/val/7.png": mask(size=(16, 16))}, "error mask-size-mismatch", "7.png is 16 x 16", SHAPES),
    "training mask of another size": Case(
        "", {"masks/train/2.png": mask(size=(16, 16))}, "error mask-size-mismatch", "2.png", "equal size"),
    "smaller mask, resized": Case(
        step("train", 2, "'Resize', scale=(32, 32)"), {"masks/train/2.png": mask(size=(16, 16))}),
    "turned photo": Case(
        "", {"images/val/7.jpg": photo((32, 24), 6), "masks/val/7.png": mask(size=(32, 24))},
        "error mask-size-mismatch", "EXIF", SHAPES),
    "turned photo and mask": Case("", {"images/val/7.jpg": photo((32, 24), 6), "masks/val/7.png": mask(size=(24, 32))}),
    "turned photo, left as stored": Case(
        "val_steps[0]['color_type'] = 'color_ignore_orientation'",
        {"images/val/7.jpg": photo((32, 24), 6), "masks/val/7.png": mask(size=(32, 24))}),
    "upside-down photo": Case("", {"images/train/1.jpg": photo(orientation=3)}, "warning mask-size-mismatch", "EXIF"),
    "flip before the mask": Case(step("train", 1, "'RandomFlip', prob=0.5"), {}, "error mask-misaligned", "RandomFlip"),
    "validation mask resized": Case(
        step("val", 2, "'Resize', scale=(48, 48)"), {}, "error mask-misaligned", "becomes 48 x 48", SHAPES),
    "validation mask resized to itself": Case(step("val", 2, "'Resize', scale=(64, 32), keep_ratio=True")),
    "validation mask flipped": Case(step("val", 2, "'RandomFlip', prob=0.5"), {}, "error mask-misaligned", "Flip"),
    "no masks to score": Case("del val_steps[1]", {}, "error mask-not-loaded", "LoadAnnotations", "gt_sem_seg"),
    "no folder of masks": Case(
        "del train['data_prefix']['seg_map_path']", {}, "error mask-not-loaded", "seg_map_path", "KeyError"),
    "no size": Case(f"del {PADDING}['size']", {}, "error preprocessor-size-invalid", "neither", "only one of size"),
    "larger than the size": Case("", LARGE, "error batch-sizes-differ", "40 x 32", "equal size"),
    "larger, with a divisor": Case(f"{PADDING}.update(size=None, size_divisor=8)", LARGE),
    "larger, one at a time": Case("train_dataloader['batch_size'] = 1", LARGE),
    "validation batch": Case(
        "val_dataloader['batch_size'] = 2", sample("val/7", (24, 24)), "error batch-sizes-differ", "7.jpg",
        "should be the same"),
    "UNet": Case(UNET, sample("val/7", (40, 32)), "error size-not-divisible", "40 x 32", "should be divisible"),
    "UNet, padded": Case(UNET + f"{PADDING}['test_cfg'] = dict(size_divisor=16)", sample("val/7", (40, 32))),
    "UNet, in windows": Case(
        UNET + "model['test_cfg'] = dict(mode='slide', crop_size=(32, 32), stride=(8, 8))", sample("val/7", (40, 32))),
    "gaps between windows": Case(
        "model['test_cfg'] = dict(mode='slide', crop_size=(8, 8), stride=(12, 12))", {},
        "error inference-mode-invalid", "stride", "count_mat"),
    "two windows suffice": Case("model['test_cfg'] = dict(mode='slide', crop_size=(16, 16), stride=(24, 24))"),
    "no stride": Case(
        "model['test_cfg'] = dict(mode='slide', crop_size=(8, 8))", {}, "error inference-mode-invalid", "stride",
        "stride"),
    "no test_cfg": Case("del model['test_cfg']", {}, "error inference-mode-invalid", "whole", "NoneType"),
    "batch of one": Case(
        PSP % "BN" + "train_dataloader['batch_size'] = 1", {}, "error batch-of-one", "PSPHead", "more than 1 value"),
    "batch of one, synchronised": Case(
        PSP % "SyncBN" + "train_dataloader['batch_size'] = 1", {}, "warning batch-of-one", "--gpus", "more than 1"),
    "last batch of one": Case(
        PSP % "BN" + "train_dataloader['batch_size'] = 5", {}, "error batch-of-one", "drop_last", "more than 1", 1),
    "last batch dropped": Case(PSP % "BN" + "train_dataloader.update(batch_size=5, drop_last=True)"),
    "four channels": Case("model['backbone']['in_channels'] = 4", {}, "error input-channels-mismatch", "3", "channels"),
    "one file with alpha": Case(
        "train_steps[0]['color_type'] = 'unchanged'", {"images/train/1.jpg": photo(mode="RGBA", kind="PNG")},
        "error input-channels-mismatch", "train/1.jpg", "must match"),
    "grey, spread by the mean": Case("train_steps[0]['color_type'] = 'grayscale'"),
    "metric name": Case("val_evaluator['iou_metrics'] = ['Dice']", {}, "error iou-metric-unknown", "mDice", "KeyError"),
    "short palette": Case(
        "train['metainfo']['palette'] = [[0, 0, 0]]", {}, "error palette-mismatch", "1 colour", "palette does not"),
    "upper case": Case(
        "", {"images/train/1.jpg": None, "images/train/1.JPG": photo()}, "error suffix-mismatch", "1.JPG"),
    "previews beside the images": Case("", {"images/train/1.png": photo(), "images/train/all.png": photo()}),
    "other mask suffix": Case(
        "", {**NO_PNG, **masks(suffix="_mask.png")}, "error suffix-mismatch", "'_mask.png'", "No such file"),
    "listed with extensions": Case(
        "train['ann_file'] = 'train.txt'", {"train.txt": "0.jpg\n1.jpg\n"}, "error suffix-mismatch", "0.jpg.jpg",
        "No such file"),
    "joined with another flag": Case(
        MORE + "train_dataloader['dataset'] = dict(type='ConcatDataset', datasets=[more, dict(train, "
        "reduce_zero_label=True)])",
        {**MORE_FILES, **masks((0, 1, 2, 3), under="train")},
        "error concat-metainfo-differs", "ignore_keys", "does not match"),
    "relabelled by the preprocessor": Case(
        IMPORT_OWN + BINARY + f"{PADDING}['type'] = 'Binarising'", {**OWN, **masks((0, 255))}),
    "relabelled by the segmenter": Case(
        IMPORT_OWN + BINARY + "model['type'] = 'Merging'", OWN, "warning label-out-of-range", "can't follow"),
    "scored at the resized size": Case(
        IMPORT_OWN + "model['type'] = 'KeepsTheSize'\n" + step("val", 2, "'Resize', scale=(48, 48)"), OWN),
    "masks found by the dataset": Case(
        IMPORT_OWN + "train.update(type='FindsMasks', data_prefix=dict(img_path='images/train'))", OWN),
    "colours converted by the loader": Case(
        IMPORT_OWN + "train_steps[1]['type'] = val_steps[1]['type'] = 'LoadColours'", {**OWN, **masks(mode="RGB")}),
    "grey levels read by the loss": Case(
        IMPORT_OWN + BINARY + f"{HEAD}.update(out_channels=1, loss_decode=dict(type='SoftTargets'))",
        {**OWN, **masks((0, 128, 255), under="train"), **masks((0, 1), under="val")}, "warning label-out-of-range",
        "can't follow"),
    "a mask that is all white": Case(BINARY, {**masks((0, 1)), "masks/train/1.png": mask((255,))}),
    "joined in another order": Case(
        MORE +
        "train_dataloader['dataset'] = dict(type='ConcatDataset', datasets=[train, dict(more, metainfo=dict("
        "classes=classes[::-1]))])", MORE_FILES, "error splits-disagree", "label 0 is 'weed'", "does not match"),
    "nameless loss": Case(
        IMPORT_OWN + f"{HEAD}['loss_decode'] = dict(type='Nameless')", OWN, "error loss-unusable", "Nameless has none",
        "no attribute 'loss_name'"),
    "mmdet's loss": Case(
        f"{HEAD}['loss_decode'] = dict(type='mmdet.FocalLoss')", {}, "error loss-unusable", "mmdet.FocalLoss",
        "no attribute 'loss_name'"),
    "hard pixels": Case(OHEM % None),
    "hard pixels, Dice": Case(
        OHEM % 0.7 + f"{HEAD}['loss_decode'] = dict(type='DiceLoss')", {}, "error loss-unusable", "DiceLoss can't",
        "weight.ndim"),
    "hard pixels, sigmoid": Case(OHEM % None + SIGMOID, {}, "error loss-unusable", "a thresh", "shape of the mask"),
    "hard pixels, sigmoid, threshold": Case(OHEM % 0.7 + SIGMOID),
    "hard pixels, one channel": Case(
        BINARY + SIGMOID + OHEM % 0.7 + f"{HEAD}['out_channels'] = 1", masks((0, 1)), "error loss-unusable",
        "thresh=None", BOUNDS),
    "one channel, nothing to learn": Case(
        BINARY + SIGMOID + f"{HEAD}['out_channels'] = train_dataloader['batch_size'] = 1",
        {**masks((0, 1, 255)), "masks/train/3.png": mask((255,))}, "error loss-unusable", "train/3.png", "numel"),
    "one channel in both heads": Case(
        BINARY + f"{HEAD}['out_channels'] = 1; model['auxiliary_head'] = dict({HEAD})", masks((0, 1)),
        "error loss-channels-mismatch", "model.decode_head and model.auxiliary_head", BOUNDS),
    "cascade": Case(CASCADE % 2),
    "cascade, a stage short": Case(CASCADE % 3, {}, "error stage-count-mismatch", "2 entries", "num_stages"),
    "list of heads": Case(
        f"{HEAD} = [dict(head), dict(head)]", {}, "error stage-count-mismatch", "not a list", "align_corners"),
    "later stage alone": Case(f"{HEAD} = {OCR}", {}, "error stage-count-mismatch", "OCRHead refines", "TypeError"),
    "four bands": Case(FOUR_BANDS, WITH_ALPHA),
    "four bands, distorted": Case(
        FOUR_BANDS + step("train", 2, "'PhotoMetricDistortion'"), WITH_ALPHA, "error input-channels-mismatch",
        "PhotoMetricDistortion works only on three", "must match"),
    "long std": Case(f"{PADDING}['std'] = [255] * 4", {}, "error input-channels-mismatch", "std has 4", "must match"),
    "size of one side": Case(
        f"{PADDING}['size'] = 32", {}, "error preprocessor-size-invalid", "size=(32, 32)", "not subscriptable"),
}
MMSEG_0_CASES = {
    "clean": Case(),
    "reduced": Case(both("reduce_zero_label=True") + "train_steps[1]['reduce_zero_label'] = True", FROM_ONE),
    "reduced by the datasets only": Case(
        both("reduce_zero_label=True"), FROM_ONE, "error reduce-zero-label-mismatch", "obeys only", BOUNDS),
    "reduced by the loader only": Case(
        "train_steps[1]['reduce_zero_label'] = True", FROM_ONE, "error reduce-zero-label-mismatch", "data.val"),
    "void 3, not in the dataset": Case(VOID_3, FROM_ONE, "error ignore-index-mismatch", "data.val.ignore_index"),
    "void 3, padded with 255": Case(
        VOID_3 + step("train", 2, "'Pad', size=(32, 32)"), SMALL, "error fill-not-ignored", "train/2.jpg", BOUNDS),
    "weights": Case(WEIGHTS, WITH_255),
    "unpadded": Case("", SMALL, "warning batch-sizes-differ", "24 x 24"),
    "mask of another size": Case("", {"masks/val/7.png": mask(size=(16, 16))}, "error mask-size-mismatch", "7", SHAPES),
    "masks loaded in validation": Case(
        step("val", 1, "'LoadAnnotations'"), {}, "error mask-not-loaded", "take it out", "ann_info"),
    "metric name": Case("evaluation['metric'] = 'mIOU'", {}, "error iou-metric-unknown", "'mIoU'", "KeyError"),
    "lists of folders": Case(
        "train.update(img_dir=['images/train', 'more'], ann_dir=['masks/train', 'more'])\n"
        "runner['max_iters'] = evaluation['interval'] = 8",
        {"more/a.jpg": photo(), "more/a.png": mask((0, 9))}, "error label-out-of-range", "more/a.png", BOUNDS),
    "one class, scored by the dataset": Case(
        IMPORT_OWN + both("type='Polyps', classes=('polyp',)") + SIGMOID
        + f"classes = train['classes']; del model['auxiliary_head']; {HEAD}['num_classes'] = 1",
        {**OWN_SCORE, **masks((0, 1))}),
    "hard pixels, Dice": Case(OHEM % 0.7 + f"{HEAD}['loss_decode'] = dict(type='DiceLoss')"),
    "hard pixels, focal": Case(
        OHEM % 0.7 + f"{HEAD}['loss_decode'] = dict(type='FocalLoss')", {}, "error loss-unusable", "FocalLoss can't",
        "weight.dim"),
    "short alpha": Case(
        f"{HEAD}['loss_decode'] = dict(type='FocalLoss', alpha=[0.2, 0.8])", {}, "error loss-channels-mismatch",
        "2 values of alpha for 3", "must match"),
    "validation batch": Case(
        "data['val_dataloader'] = dict(samples_per_gpu=2)", sample("val/7", (24, 24)), "error batch-sizes-differ",
        "7.jpg is 24 x 24", "equal size"),
    "validation image padded": Case("val_steps[1]['transforms'].insert(1, dict(type='Pad', size=(48, 48)))"),
    "validation image cropped": Case(
        "val_steps[1]['transforms'].insert(1, dict(type='RandomCrop', crop_size=(16, 16)))", {},
        "error mask-misaligned", "take RandomCrop out"),
}
# fmt: on
CASES = [
    pytest.param(generation, base + case.edit, case, id=f"mmseg {generation}: {name}")
    for generation, base, cases in [(1, MMSEG_1, MMSEG_1_CASES), (0, MMSEG_0, MMSEG_0_CASES)]
    for name, case in cases.items()
]


@pytest.mark.sweep
@pytest.mark.parametrize(("generation", "config", "case"), CASES)
def test_finding(check, generation, config, case):
    report = check(config, dataset(case.files), gpus=case.gpus)
    assert rules_of(report) == ([case.finding] if case.finding else []), [found.message for found in report.findings]
    assert case.says in "".join(f"{found.key} {found.message} {found.help}" for found in report.findings)


@pytest.mark.parametrize(("generation", "config", "case"), CASES)
def test_what_the_framework_does(real, tmp_path, monkeypatch, generation, config, case):
    monkeypatch.chdir(tmp_path)
    write({"config.py": config, **dataset(case.files)})
    if case.raises:
        with pytest.raises(FrameworkError, match=case.raises):
            real[generation].ask("train")
    else:
        real[generation].ask("train")
