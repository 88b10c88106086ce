"""cfglint's labels and sizes equal those of the real dataset classes and transforms, on generated projects."""

import os
import tempfile
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from oracle import FrameworkError, job_of
from PIL import Image
from segmenters import MMSEG_0, MMSEG_1, encoded, mask, photo, write

from cfglint.frameworks.mmseg.network import ALWAYS_POOL, POOL_BY_SCALE
from cfglint.plugin import trace_of

GENERATIONS = pytest.mark.parametrize("generation", [0, 1])
POTSDAM = ("impervious_surface", "building", "low_vegetation", "tree", "car", "clutter")
PALETTE = [channel for index in range(256) for channel in (index, 255 - index, 7)]
SIDES = st.tuples(st.integers(8, 60), st.integers(8, 60))


@contextmanager
def new_project():
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)


@st.composite
def mask_files(draw, decoder):
    kinds = ["grey", "1-bit", "16-bit", "bmp", "tiff"]
    kind = draw(
        st.sampled_from(kinds + (["palette", "4-bit palette", "32-bit", "jpeg"] if decoder == "pillow" else []))
    )
    extremes = {"16-bit": [256, 259, 65535], "32-bit": [-1, 70000], "4-bit palette": [15]}.get(kind, [254, 255])
    values = draw(st.lists(st.sampled_from([0, 1, 2, 3, 4, 5, 6, 7, *extremes]), min_size=12, max_size=12))
    pixels = np.array(values).reshape(3, 4)
    if kind == "1-bit":
        return encoded(Image.fromarray(pixels % 2 == 1))
    picture = Image.fromarray(pixels.astype({"16-bit": np.uint16, "32-bit": np.int32}.get(kind, np.uint8)))
    if "palette" in kind:
        picture.putpalette(PALETTE[: 48 if "4" in kind else None])
    return encoded(picture, {"bmp": "BMP", "tiff": "TIFF", "32-bit": "TIFF", "jpeg": "JPEG"}.get(kind, "PNG"))


@st.composite
def projects(draw, generation):
    decoder, reduces = draw(st.sampled_from(["pillow", "cv2"])), draw(st.booleans())
    names = draw(st.lists(st.sampled_from(["a", "b c", "sub/d", ".e", ".f/g", "é", "h.tile"]), min_size=1, unique=True))
    files = {"images/notes.txt": "", "images/0.png": photo((4, 3)), "masks/0.png": mask(size=(4, 3))}
    for name in names:
        files.update({f"images/{name}.png": photo((4, 3)), f"masks/{name}.png": draw(mask_files(decoder))})
    subset = draw(st.none() | st.lists(st.sampled_from(POTSDAM), min_size=1, unique=True).map(tuple))
    listed = draw(st.none() | st.lists(st.sampled_from(names), min_size=1))
    given = {"type": "PotsdamDataset"} if subset else {"img_suffix": ".png", "reduce_zero_label": reduces}
    if listed:
        files["list.txt"] = "".join(name + draw(st.sampled_from(["\n", " \n", "\r\n"])) for name in listed)
        given["ann_file" if generation else "split"] = "list.txt"
    if generation:
        given.update(data_prefix={"img_path": "images", "seg_map_path": "masks"}, reduce_zero_label=reduces)
        given.update({"metainfo": {"classes": subset}} if subset else {})
        loader = {"imdecode_backend": decoder}
        edit = f"val_steps[1].update({loader})"
    else:
        given.update(img_dir="images", ann_dir="masks", **({"classes": subset} if subset else {}))
        loader = {"imdecode_backend": decoder, "reduce_zero_label": draw(st.booleans())}
        edit = f"val['gt_seg_map_loader_cfg'] = {loader}"
    edit += f"\ntrain_steps[1].update({loader})\ntrain.update({given!a})\nval.update({given!a})\n"
    return {**files, "config.py": (MMSEG_1 if generation else MMSEG_0) + edit}


@GENERATIONS
@settings(max_examples=40, phases=[Phase.generate])
@given(data=st.data())
def test_pixel_counts(real, warm_loader, generation, data):
    with new_project():
        write(data.draw(projects(generation)))
        datasets = job_of("config.py").datasets
        assert len(datasets) == 2
        for dataset in datasets:
            assert dataset.labels.exact
            assert dataset.labels.counts() == dict(real[generation].ask("label_counts", split=dataset.split))


def steps(generation):
    scale, flag, divisor = "scale" if generation else "img_scale", st.booleans(), st.sampled_from([4, 7, 16])
    kinds = [
        {"type": "Resize", scale: SIDES, "keep_ratio": flag},
        {"type": "RandomCrop", "crop_size": SIDES},
        {"type": "Pad", "size": SIDES},
        {"type": "Pad", "size_divisor": divisor},
        {"type": "ResizeToMultiple", "size_divisor": divisor},
        {"type": "RandomResize" if generation else "Resize", scale: SIDES, "ratio_range": st.just((1.3, 1.3))},
    ]
    if generation:
        kinds += [
            {"type": "Resize", "scale_factor": st.sampled_from([0.7, 1.5])},
            {"type": "Pad", "pad_to_square": st.just(True)},
            {"type": "ResizeShortestEdge", "scale": st.integers(8, 40), "max_size": st.integers(30, 60)},
            {"type": "RandomChoiceResize", "scales": SIDES.map(lambda sides: [sides]), "keep_ratio": flag},
        ]
    return st.one_of(*(st.fixed_dictionaries({**kind, "type": st.just(kind["type"])}) for kind in kinds))


@GENERATIONS
@settings(max_examples=20, phases=[Phase.generate])
@given(data=st.data())
def test_sizes_after_the_pipeline(real, warm_loader, generation, data):
    pipeline = data.draw(st.lists(steps(generation), min_size=1, max_size=3))
    assume(generation or sum(step["type"] == "Resize" for step in pipeline) < 2)
    with new_project():
        write({"config.py": (MMSEG_1 if generation else MMSEG_0) + f"train_steps[2:2] = {pipeline}"})
        for number, size in enumerate(data.draw(st.lists(SIDES, min_size=1, max_size=3))):
            write({f"images/train/{number}.jpg": photo(size), f"masks/train/{number}.png": mask(size=size)})
        job = job_of("config.py")
        shapes = trace_of(job, job.datasets[0]).end.shapes
        assert np.hstack([shapes.image, shapes.mask])[shapes.group].tolist() == real[generation].ask("sizes")


SMALL_MODULES = {
    "UPerHead": {"in_channels": [8, 8], "in_index": [0, 1]},
    "BiSeNetV1": {"backbone_cfg": {"type": "ResNet", "depth": 18}},
    "ResNeSt": {"depth": 50, "num_stages": 1, "strides": [1], "dilations": [1], "out_indices": [0]},
    "ICNet": {"backbone_cfg": {"type": "ResNetV1c", "depth": 18}, "layer_channels": [128, 512]},
    "DepthwiseSeparableASPPHead": {"c1_in_channels": 0, "c1_channels": 0},
    "STDCContextPathNet": {
        "backbone_cfg": {
            "type": "STDCNet",
            "stdc_type": "STDCNet1",
            "in_channels": 3,
            "channels": [32, 64, 256, 512, 1024],
            "bottleneck_type": "cat",
            "norm_cfg": {"type": "BN"},
            "act_cfg": {"type": "ReLU"},
        }
    },
}


@pytest.mark.parametrize("name", [*ALWAYS_POOL, *POOL_BY_SCALE])
def test_these_modules_refuse_a_batch_of_one(real, name):
    head = {"in_channels": 8, "channels": 8, "num_classes": 3} if name.endswith("Head") else {}
    module = {"type": name, "norm_cfg": {"type": "BN"}, **head, **SMALL_MODULES.get(name, {})}
    with pytest.raises(FrameworkError, match="more than 1 value per channel"):
        real[1].ask("forward_one", module=module)
