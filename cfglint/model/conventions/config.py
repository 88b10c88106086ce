"""How a framework reads its config and runs its schedule. A key with dots in it is for `Node.at`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping


@dataclass(frozen=True)
class Builders:
    """Which dicts are built through a registry, and what happens to their keys on the way to the class.

    Attributes:
        model_parts: a regular expression for the keys under which a model holds its parts.
        training_parts: the keys of the parts within a model's `train_cfg`.
        taken: for each top-level key, the keys that are taken out of the dicts below it.
        supplied: the arguments that a builder gives to whichever class needs them.
        overridden: further arguments that a builder may set where the config doesn't.
        beside_the_model: the top-level keys that the model gets as arguments, even where they are absent.
        pass_pretrained_on: the models that hand their `pretrained` to their backbone.
        renamed_arguments: what each argument of one generation became in the next.
        registered_in_a_loop: the prefixes of the types whose registration can't be read from the source.
        runner_parts: the keys of what the runner builds, with arguments of its own.
        need_a_type: the keys of those that it hands to a registry as they are.
        default_types: the class that it builds from each of these keys, if the dict names none.
        hook_tables: the keys that hold hooks by name.
        loader_parts: the keys of what a dataloader builds, apart from its dataset.
        builds_evaluators: whether an evaluator's dict names a class.
        hand_built_wrappers: the dataset wrappers that get `hand_built_keys`, while any other key is ignored.
        list_makes_datasets: a dataset's keys that may hold a list, for each item of which a dataset is built.
        needed_parts: the optional argument without which each of these models can't train.
        fills_placeholders: whether the training script may replace `${key}` in a value.
        preprocessors: the data preprocessor that stacks a batch, for the models that can't do without one.
        functions: those of the framework's package that read or build sections of the config, each with a regular
            expression for those top-level keys. A fork that changes one may take other keys.
    """

    model_parts: str
    training_parts: tuple[str, ...]
    taken: Mapping[str, tuple[str, ...]]
    supplied: tuple[str, ...]
    overridden: tuple[str, ...]
    pass_pretrained_on: tuple[str, ...]
    renamed_arguments: Mapping[str, str]
    registered_in_a_loop: tuple[str, ...]
    beside_the_model: tuple[str, ...] = ()
    runner_parts: tuple[str, ...] = ()
    need_a_type: tuple[str, ...] = ()
    default_types: Mapping[str, str] = field(default_factory=dict)
    hook_tables: tuple[str, ...] = ()
    loader_parts: tuple[str, ...] = ()
    builds_evaluators: bool = False
    hand_built_wrappers: tuple[str, ...] = ()
    hand_built_keys: tuple[str, ...] = ()
    list_makes_datasets: tuple[str, ...] = ()
    needed_parts: Mapping[str, str] = field(default_factory=dict)
    fills_placeholders: bool = False
    preprocessors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    functions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ValueTypes:
    """The type that a key's value must have. A mapping gives, for each key, the classes that insist on it.

    Attributes:
        paths, numbers, whole_numbers: the keys that take one of these in any stock class.
        key_tuples: a tuple of names, which a string is not.
        size_tuples: a size as a tuple, and not as a list.
        pairs: a height and a width, and not one number.
        two_sides: both sides, if a tuple is given and `keep_ratio` is off. Derived classes may differ.
        floats: a float, and not an integer.
        counts: a whole number, and not None.
        rescale_tuples: as `size_tuples`, but only under `keep_ratio`, and not in derived classes.
        prefix_dicts: the datasets whose `data_prefix` is a dict, each with the entry that a string stands for.
    """

    paths: tuple[str, ...]
    numbers: tuple[str, ...]
    whole_numbers: tuple[str, ...]
    key_tuples: Mapping[str, tuple[str, ...]]
    size_tuples: Mapping[str, tuple[str, ...]]
    pairs: Mapping[str, tuple[str, ...]]
    floats: Mapping[str, tuple[str, ...]]
    counts: Mapping[str, tuple[str, ...]]
    rescale_tuples: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    two_sides: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    prefix_dicts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Dataloaders:
    """Where dataloaders get their settings.

    Attributes:
        renamed: the key to write in place of each of the other generation's.
        own_keys: the keys that a split's own dataloader takes; empty if a split has no such dict.
        needed: the top-level dataloaders that training builds, each of which needs a `dataset`.
        shared: the key of the dict that holds the settings of all splits; None if none is known.
        shared_keys: the keys that this dict takes; empty if it ignores unknown ones.
        workers_persist: whether `persistent_workers` is on where that dict doesn't say.
        finite_sampler, endless_sampler: the samplers that go through the data once, and for ever.
    """

    renamed: Mapping[str, str]
    own_keys: tuple[str, ...] = ()
    needed: tuple[str, ...] = ()
    shared: str | None = None
    shared_keys: tuple[str, ...] = ()
    workers_persist: bool = False
    finite_sampler: str = ""
    endless_sampler: str = ""


@dataclass(frozen=True)
class Loops:
    """A schedule that is made of a loop for each split and a list of schedulers.

    Attributes:
        all_or_none: each loop's dataloader, settings, and evaluator or optimizer.
        counts_epochs: whether each stock training loop counts epochs, as opposed to iterations.
        warm_up: the scheduler that is mostly used for a warm-up.
        driven_by_metrics: the schedulers that step at each validation, whatever the loop counts.
        hooks_with_a_length: the scheduler hooks that have a number of epochs of their own, each with its key.
    """

    all_or_none: tuple[tuple[str, str, str], ...]
    counts_epochs: Mapping[str, bool]
    warm_up: str
    driven_by_metrics: tuple[str, ...]
    hooks_with_a_length: Mapping[str, str]


@dataclass(frozen=True)
class Schedule:
    """Where the optimizer, the learning rate and the length of training are set.

    Attributes:
        optimizer, constructor: the keys of the optimizer, and of the name of the class that builds it.
        optimizer_wrappers: the stock classes that hold the optimizer, and need one.
        paramwise_options: the keys of `paramwise_cfg` that the default constructor reads.
        loops: None if there are none.
        policy: the key of a schedule that is named by its `policy`; None if there is none.
        policy_hook: the name of a policy's class, with `{}` for the policy.
        runner: the key of the dict that holds the length of training, in place of a loop; None if there is none.
        needed: the top-level keys that training reads with no default, each with any that may stand in for it.
        evaluation_hooks: the classes that get `evaluation`, with `{}` for the framework.
        repeats_epochs: a top-level key that must equal the runner's `max_epochs`; None if there is none.
        val_workflow_fault: the code of the training scripts in which a "val" workflow needs a dataset wrapper.
    """

    optimizer: str
    constructor: str
    optimizer_wrappers: tuple[str, ...] = ()
    paramwise_options: tuple[str, ...] = ()
    loops: Loops | None = None
    policy: str | None = None
    policy_hook: str = ""
    runner: str | None = None
    needed: tuple[tuple[str, ...], ...] = ()
    evaluation_hooks: tuple[str, ...] = ()
    repeats_epochs: str | None = None
    val_workflow_fault: str | None = None


@dataclass(frozen=True)
class ConfigConventions:
    """
    Attributes:
        settings: the top-level keys that the framework reads.
        foreign_settings: the key to set in place of each that only the other generation reads.
        builders, value_types, dataloaders, schedule: see their classes.
        scope_key: the key that names the package in which types are looked up; None if a type has no scope.
        scope_aliases: the scope that is meant by each name that is often written in its place.
        package_names: the names that the framework's package has had.
        allows_upper_bound: whether some releases accept the very version that they give as a package's upper bound.
    """

    settings: tuple[str, ...]
    foreign_settings: Mapping[str, str]
    builders: Builders
    value_types: ValueTypes
    dataloaders: Dataloaders
    schedule: Schedule
    scope_key: str | None = None
    scope_aliases: Mapping[str, str] = field(default_factory=dict)
    package_names: tuple[str, ...] = ()
    allows_upper_bound: bool = False
