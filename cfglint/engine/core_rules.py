"""The pages of the findings that cfglint reports itself, and that no check of a `Job` could."""

from __future__ import annotations

import inspect

from .rules import Rule

CONFIG_UNLOADABLE = Rule(
    "config-unloadable",
    inspect.cleandoc(
        """The config, or one of its bases, doesn't parse, raises, exits, hangs or is missing.

        ## Why it matters

        `tools/train.py` stops at the same place, after the job has waited in the queue. Nothing else can be checked
        until the config loads, so this rule can't be turned off.

        ## Wrong

        ```python config.py
        _base_ = 'sample_configs/cascade-rcnn.py'
        ```

        ## Right

        ```python config.py
        _base_ = 'sample_configs/cascade_rcnn.py'
        ```
        """
    ),
)

COMMAND_FAILS = Rule(
    "command-fails",
    inspect.cleandoc(
        """The command given to `cfglint launch` stops before it reads its config.

        ## Why it matters

        The job waits in the queue and then fails in its first second. Its training script, interpreter, environment
        or framework doesn't exist, or a script or launcher rejects its arguments. This rule can't be turned off. For
        an interpreter that only the compute nodes have, use `--dry-run-prefix`.

        ## Wrong

        ```sh
        cfglint launch -- bash tools/dist_train.sh config.py --amp
        ```

        ## Right

        ```sh
        cfglint launch -- bash tools/dist_train.sh config.py 4 --amp
        ```
        """
    ),
)
