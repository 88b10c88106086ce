from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, rule, traces

from ..shared.masks import WHITE
from .head_counts import TORCH_IGNORE_INDEX


@rule("semantic-void-not-ignored")
def semantic_void_not_ignored(job: Job) -> Iterator[Problem]:
    """The loss of a detector's semantic branch doesn't ignore the value that padding or the loader writes.

    ## Why it matters

    Padding and unlabelled panoptic pixels are 255. The loss of `PanopticFPNHead` ignores -1 by default, and a
    `CrossEntropyLoss` that doesn't say ignores -100, so the first such pixel stops training on a device-side assert.

    ## Wrong

    ```python config.py
    default_scope = 'mmdet'
    model = dict(
        data_preprocessor=dict(type='DetDataPreprocessor', pad_seg=True),
        roi_head=dict(semantic_head=dict(
            type='FusedSemanticHead', num_ins=5, fusion_level=1, loss_seg=dict(type='CrossEntropyLoss'))))
    ```

    ## Right

    ```python config.py
    default_scope = 'mmdet'
    model = dict(
        data_preprocessor=dict(type='DetDataPreprocessor', pad_seg=True),
        roi_head=dict(semantic_head=dict(
            type='FusedSemanticHead', num_ins=5, fusion_level=1,
            loss_seg=dict(type='CrossEntropyLoss', ignore_index=255))))
    ```
    """
    conventions = job.framework.description.labels
    key = conventions.semantic_loss
    if key is None:
        return
    for head in job.heads:
        if head.ignore is None or head.node[key].type != conventions.semantic_entropy:
            continue
        ignored = TORCH_IGNORE_INDEX if head.ignore.value is None else head.ignore.get(int)
        unignored = [(writer, value) for writer, value in _written(job) if value != ignored]
        if ignored is None or not unignored:
            continue
        writer, value = unignored[0]
        is_class = 0 <= value < (head.count.get(int) or 0)
        yield Problem(
            "warning" if is_class else "error",
            f"{head.node.type} ignores {ignored}, but {writer.type} writes {value} where there is no label",
            at=head.ignore,
            otherwise=f"padding is learned as class {value}" if is_class else "training stops at such a pixel",
            help=f"set ignore_index={value} in {key}, or make both {WHITE}",
            related=[(f"{writer.type} is here", writer)],
            fix=Fix({head.ignore.path: value}) if head.node[key].written else None,
        )


def _written(job: Job) -> Iterator[tuple[Node, int]]:
    """Each part of training that writes a label where a semantic map has none, with that label."""
    preprocessor = job.preprocessor
    for padder in (preprocessor, *preprocessor["batch_augments"].each()):
        if padder["pad_seg"] and (label := padder["seg_pad_value"].get(int)) is not None:
            yield padder, label
    for step in (step for trace in traces(job) if trace.is_training for step in trace.steps):
        if step.node.is_a(*job.framework.description.data.detection.panoptic_loaders):
            yield step.node, WHITE
        elif step.effect.fill and step.effect.is_on:
            yield step.node, step.effect.fill.label
