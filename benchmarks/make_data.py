"""Generate seeded benchmark projects that get no error: one for each format, and `classes`, which has 20,000 of them.

At scale 1, coco, masks, voc and list have the sizes of COCO train2017, Cityscapes train, VOC07+12 trainval and
ImageNet-1k. Images are hard links to blank files. Each project has a config.py that is relative to its own folder, or
else the arguments of `cfglint data` in arguments.json. Its counts.json has the number of images and of annotations,
pixels or labels that were written.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np
from projects import MAKERS


def make(name: str, root: Path, scale: float) -> None:
    counts = MAKERS[name](root, scale, np.random.default_rng(list(MAKERS).index(name)))
    (root / "counts.json").write_text(json.dumps(counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path, help="a new or empty folder")
    parser.add_argument("--scale", type=float, default=1.0, help="fraction of the full size (default: 1)")
    parser.add_argument("--only", nargs="+", choices=MAKERS, default=MAKERS, help="the projects (default: all)")
    args = parser.parse_args()
    if args.out_dir.exists() and any(args.out_dir.iterdir()):
        parser.error(f"{args.out_dir} is not empty")
    for name in args.only:
        make(name, args.out_dir / name, args.scale)
