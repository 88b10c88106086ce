from __future__ import annotations

from typing import Iterator

from cfglint.plugin import Fix, Job, Problem, UnknownZooName, near_match, quoted, rule

from ..shared.built import node_at
from .loads import weights_of


@rule("checkpoint-name-unknown", observes=True)
def checkpoint_name_unknown(job: Job) -> Iterator[Problem]:
    """A model-zoo name, such as `torchvision://resnet_18`, is not in the framework's list.

    ## Why it matters

    The job stops with a `KeyError` when it loads its weights. The name is looked up by the framework's own loader,
    with nothing downloaded.
    """
    if weights_of(job):  # The job got its weights without the name.
        return
    for unknown in job.observed(UnknownZooName):
        scheme, _, name = unknown.source.partition("://")
        match, node = near_match(name, unknown.known), node_at(job, unknown.key)
        meant = f"{scheme}://{match}"
        yield Problem(
            "error",
            f"the model zoo has no {unknown.source}",
            at=node,
            otherwise="the job stops with a KeyError when it loads its weights",
            help=f"did you mean {meant!r}?" if match else f"name a file, a URL, or one of {quoted(unknown.known)}",
            fix=Fix({node.path: meant}) if match else None,
        )
