#!/usr/bin/env bash
# gpu_wheels.sh DIR: gathers the wheels for scripts/gpu_check.sh, for an x86-64 GPU machine that is offline.
# That machine has Python 3.12, torch, torchvision, NumPy, SciPy, OpenCV, matplotlib, rich, Jinja2, PyYAML and regex.
# Add to DIR an mmcv 2.1 wheel that was built for its torch and its GPU.
set -euo pipefail
python3 -m pip download -q --no-deps --only-binary=:all: --python-version 3.12 --implementation cp \
    --platform manylinux_2_28_x86_64 --platform manylinux_2_17_x86_64 --platform manylinux2014_x86_64 \
    -d "${1:?usage: gpu_wheels.sh DIR}" \
    mmengine==0.10.7 mmdet==3.3.0 mmsegmentation==1.2.2 setuptools==79.0.1 \
    addict ftfy msgspec platformdirs prettytable pycocotools shapely termcolor terminaltables wcwidth yapf \
    execnet hypothesis iniconfig pluggy pytest pytest-xdist sortedcontainers
