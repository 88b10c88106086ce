from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Problem, count, rule


@rule("class-weight-length", subject="network")
def class_weight_length(job: Job) -> Iterator[Problem]:
    """A loss's `class_weight` has more or fewer entries than its head has class channels.

    ## Why it matters

    The loss raises on the first batch. A softmax detection head and every MaskFormer have one channel more than
    `num_classes`: the last one, for the background.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.model.roi_head.bbox_head[0].loss_cls = dict(type='CrossEntropyLoss', class_weight=[1.0, 2.0, 1.0])
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    _base_.model.roi_head.bbox_head[0].loss_cls = dict(type='CrossEntropyLoss', class_weight=[1.0, 2.0, 1.0, 0.5])
    ```
    """
    for head in job.heads:
        for weights in head.class_weights:
            given, channels = weights.value, head.channels
            if channels is None or not isinstance(given, (list, tuple)) or len(given) == channels:
                continue
            has_background = channels == (head.count.get(int) or 0) + 1
            is_for_evaluation = head.node.is_a(*job.framework.description.labels.open_vocabulary_heads)
            yield Problem(
                "warning" if is_for_evaluation else "error",
                f"{weights.path[-1]} has {count(len(given), 'entry')}, "
                f"but {head.node.type} has {count(channels, 'channel')}",
                at=weights,
                details=[f"those are {count(channels - 1, 'class')} and then the background"] if has_background else [],
                otherwise="the loss raises on the first batch",
                help=f"give it {count(channels, 'weight')}",
                about=[head.node],
                fix=Fix({weights.path: _resized(list(given), channels, has_background)}),
            )


def _resized(weights: list[float], channels: int, has_background: bool) -> list[float]:
    """The weights, cut or filled up with ones. The background's stays the last."""
    if has_background and weights:
        return [*_resized(weights[:-1], channels - 1, has_background=False), weights[-1]]
    return weights[:channels] + [1.0] * (channels - len(weights))
