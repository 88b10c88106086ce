from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from cfglint.plugin import Fix, Job, Node, Problem, listing, near_match, rule

from ..common import grouped
from ..shared.built import as_the_framework_trains, builder_of, built_nodes, is_job, norm_layers, policy_of
from .library_calls import misspelt_library_types


@rule("type-unknown", follows=["version-mismatch"])
def type_unknown(job: Job) -> Iterator[Problem]:
    """A `type` names a class that nothing registers, or whose module nothing imports.

    ## Why it matters

    The job stops with "X is not in the registry". A class of your own needs `@MODELS.register_module()`, and its
    module must be in `custom_imports` or be imported by its package's `__init__.py`. Where the catalogue stands in
    for the framework, which you may have edited, this is a warning. Types are looked up in the package that
    `default_scope` names.

    What the training script imports is registered too. If some other module of the project registers the name, it may
    be imported in a way that can't be read, so the dry run settles it.

    ## Wrong

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(neck=dict(type='PAFNP'))
    ```

    ## Right

    ```python config.py
    _base_ = 'sample_configs/cascade_rcnn.py'
    model = dict(neck=dict(type='PAFPN'))
    ```
    """
    if not is_job(job):
        return
    installation = job.config.installation
    if not installation.has_source(job.framework.name):
        yield from _absent_scope(job)
        return
    typed = [*built_nodes(job), *norm_layers(job)]
    lost = [node for node in typed if not (node.definition and installation.is_imported(node.definition))]
    scope = _scope_meant(job, lost)
    if scope:
        yield _wrong_scope(job, scope, lost)
        return
    yield from misspelt_library_types(job)
    yield from _misspelt_policy(job)
    for name, nodes in grouped(lost, lambda node: str(node.value["type"])).items():
        yield from _unregistered(job, name, nodes)


def _unregistered(job: Job, name: str, nodes: list[Node]) -> Iterator[Problem]:
    """A problem for a type that wasn't found, or a skip if it may be registered out of sight."""
    installation = job.config.installation
    package = name.partition(".")[0] if "." in name else nodes[0].scope
    is_added = any(installation.is_added_by(other, name, package) for other in installation.frameworks)
    if is_added or name.startswith(job.framework.description.config.builders.registered_in_a_loop):
        return
    if all(map(_is_plain_setting, nodes)):
        return
    has_source = installation.has_source(package)
    if not has_source and (installation.has(package) or not (job.reads_data and job.framework.installed)):
        job.skip(f"the class {name}", f"cfglint has no source of {package}")
    elif has_source and not installation.lists_every_type:
        job.skip(f"the class {name}", "the project's modules may register it in a way that can't be read")
    elif (file := installation.registered_in_project.get(nodes[0].type or name)) is None:
        yield _problem(job, name, None if has_source else package, nodes)
    elif installation.may_import(file):
        job.skip(f"the class {name}", f"the project may import {file} in a way that can't be read")
    else:
        yield _not_imported(job, file, nodes)


def _is_plain_setting(node: Node) -> bool:
    """Whether a project's class gets a `type` that can't be a class's name, such as 'efficientnet-b4'."""
    builder = builder_of(node)
    return builder is not None and not builder.is_upstream and not str(node.type).strip().isidentifier()


def _not_imported(job: Job, file: str, nodes: list[Node]) -> Problem:
    """It is certain only if the job shows how it loads modules: its script is named, or it lists the package."""
    node = nodes[0]
    is_named = job.script is not None and job.script.origin == "named"
    listed = [str(entry.value).partition(".")[0] for entry in job.config["custom_imports"]["imports"]]
    is_certain = is_named or file.partition("/")[0] in listed
    return Problem(
        "error" if job.framework.installed else "warning",
        f"{file} registers {node.type}, but nothing is seen to import it",
        at=node["type"],
        otherwise=f'the job stops with "{node.type} is not in the registry"',
        help="list its module in custom_imports, or name the script that imports it with --script",
        about=nodes,
        doubt=None if is_certain else "the job may import it in a way that can't be read",
    )


def _absent_scope(job: Job) -> Iterator[Problem]:
    """A problem if another package has the types of a scope that names no package, and a skip unless that is sure."""
    installation, name = job.config.installation, job.framework.name
    lost = [node for node in built_nodes(job) if node.definition is None and "." not in node.value["type"]]
    plain = name.strip().casefold()
    alias = job.framework.description.config.scope_aliases.get(plain, plain)
    owned = [node for node in lost if alias in installation.frameworks and installation.find(node.value["type"], alias)]
    if owned:
        yield _wrong_scope(job, alias, owned)
        return
    owners = [scope for scope in installation.frameworks if _has_all(job, scope, lost)]
    if lost and owners:
        meant = near_match(name, owners)
        problem = _wrong_scope(job, meant or owners[0], lost)
        if meant and installation.has(meant):
            yield problem
            return
        # A project may have a package of this name that only its own script finds, or that is absent from here.
        yield replace(problem, severity="warning", fix=None)
    job.skip("types and arguments", f"{name} is not installed in {installation.python}", "unavailable")


def _scope_meant(job: Job, lost: list[Node]) -> str | None:
    """The package that has the model and every other lost type, if there is one."""
    if not job.framework.description.config.scope_key or job.config["model"] not in lost or len(lost) < 2:
        return None
    others = (scope for scope in job.config.installation.frameworks if scope != job.framework.name)
    return next((scope for scope in others if _has_all(job, scope, lost)), None)


def _has_all(job: Job, scope: str, nodes: list[Node]) -> bool:
    return all(job.config.installation.find(node.value["type"], scope) for node in nodes)


def _wrong_scope(job: Job, scope: str, lost: list[Node]) -> Problem:
    setting, names = job.config["default_scope"], list(dict.fromkeys(str(node.type) for node in lost))
    return Problem(
        "error",
        f"the types are those of {scope}, but default_scope is {repr(setting.value) if setting.written else 'not set'}",
        at=setting if setting.written else lost[0]["type"],
        details=[f"{job.framework} has no {listing(names)}"],
        otherwise=f'the job stops with "{names[0]} is not in the registry"',
        help=f"set default_scope = {scope!r}",
        about=lost,
        fix=Fix({setting.path: scope}, safe=True),
    )


def _misspelt_policy(job: Job) -> Iterator[Problem]:
    """A problem if no class has the name that a schedule's `policy` stands for, and one is close to it."""
    installation, policy = job.config.installation, policy_of(job)
    if policy is None or not job.framework.installed or not installation.lists_every_type:
        return
    settings, name = policy
    if installation.find(name, settings.scope):
        return
    suffix = job.framework.description.config.schedule.policy_hook.format("")
    known = [hook[: -len(suffix)] for hook in installation.type_names(settings.scope) if hook.endswith(suffix)]
    given = settings["policy"]
    if meant := near_match(given.value, known):
        problem = Problem(
            "error",
            f"{job.framework} has no policy {given.value!r}",
            at=given,
            otherwise=f'the job stops with "{name} is not in the hook registry"',
            help=f"did you mean {meant!r}?",
            fix=Fix({given.path: meant}),
        )
        yield as_the_framework_trains(job, problem)


def _problem(job: Job, name: str, absent: str | None, nodes: list[Node]) -> Problem:
    node, installation = nodes[0], job.config.installation
    summary, fix = f"{job.framework} has no type {name!r}", None
    meant = near_match(node.type or name, [*installation.type_names(node.scope), *installation.registered_in_project])
    others = [scope for scope in installation.frameworks if scope != node.scope]
    homes = [scope for scope in others if installation.find(f"{scope}.{name}", scope)]
    if absent:
        summary, advice = f"the type {name!r} needs {absent}, which is not installed", f"install {absent}"
    elif node.definition:
        summary = f"{name} is never registered, because nothing imports {node.definition.module}"
        advice = "import it in its package's __init__.py, or list the module in custom_imports"
    elif homes and job.framework.description.config.scope_key:
        advice = f"{homes[0]} has it: write type='{homes[0]}.{name}'"
    else:
        advice = "if the class is yours, register it, and list its module in custom_imports"
        if meant:
            advice = f"did you mean {meant!r}? Or {advice}"
            is_slip = meant.casefold() == name.casefold() and job.framework.installed
            fix = Fix({item["type"].path: meant for item in nodes}, safe=is_slip)
    return Problem(
        "error" if job.framework.installed else "warning",
        summary,
        at=node["type"],
        details=[f"it is also in {listing([item.key for item in nodes[1:]])}"] if nodes[1:] else [],
        otherwise=f'the job stops with "{node.type} is not in the registry"',
        help=advice,
        about=nodes,
        fix=fix,
        doubt=_other_registry(node),
    )


def _other_registry(node: Node) -> str | None:
    """Why the type may be looked up somewhere else, if the project's constructor gets its dict. Else None."""
    builder = builder_of(node)
    if builder is None or builder.is_upstream:
        return None
    if builder.definition is not None and builder.definition.is_complete:
        has_constructor = any("__init__" in cls.changes for cls in builder.definition.lineage)
        if not has_constructor or node.parent == builder["pipeline"]:
            return None
    return f"{builder.type} may look it up in another registry"
