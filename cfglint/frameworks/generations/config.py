"""The config conventions of each generation, and of annotations that are checked without a framework.

A config may borrow the classes of any framework, so what a class demands of its arguments is stated here.
"""

from dataclasses import replace

from ...model.conventions.config import Builders, ConfigConventions, Dataloaders, Loops, Schedule, ValueTypes

SETTINGS = (
    *("model", "custom_hooks", "custom_imports", "load_from", "work_dir", "log_level", "auto_scale_lr"),
    *("train_cfg", "test_cfg"),
)
# What each setting of the mmcv 1.x generation became.
SUCCESSORS = {
    "data": "train_dataloader",
    "optimizer": "optim_wrapper.optimizer",
    "optimizer_config": "optim_wrapper",
    "fp16": "optim_wrapper.type",
    "lr_config": "param_scheduler",
    "runner": "train_cfg",
    "total_epochs": "train_cfg.max_epochs",
    "evaluation": "val_evaluator",
    "checkpoint_config": "default_hooks.checkpoint",
    "log_config": "default_hooks.logger",
    "resume_from": "resume",
    "seed": "randomness",
}
TORCH_LOADER_KEYS = (
    *("shuffle", "pin_memory", "drop_last", "timeout", "multiprocessing_context", "generator", "prefetch_factor"),
    *("persistent_workers", "pin_memory_device", "in_order"),
)
RENAMED_LOADER_KEYS = {"samples_per_gpu": "batch_size", "workers_per_gpu": "num_workers"}
BUILDERS = Builders(
    model_parts=(
        r"(\w+_)?(backbone|neck|head|coder|generator|roi_extractor|assigner|sampler|augments|data_preprocessor|loss)"
        r"|loss_\w+|head_module|match_costs|detector"
    ),
    training_parts=("assigner", "sampler", "augments"),
    taken={
        "optim_wrapper": ("constructor", "paramwise_cfg"),
        "param_scheduler": ("convert_to_iter_based", "epoch_length"),
        "train_cfg": ("by_epoch",),
        "lr_config": ("policy",),
        "runner": ("options_cfg", "ipu_model_cfg", "modules_to_record"),  # mmcls swaps in its runner for IPUs.
        "custom_hooks": ("priority",),
        "default_hooks": ("priority",),
        "data": ("samples_per_gpu", "separate_eval"),
    },
    supplied=("runner", "dataloader", "evaluator", "optimizer", "dataset", "sampler", "seed", "context"),
    overridden=("test_mode", "lazy_init", "batch_size", "train_cfg", "test_cfg"),
    pass_pretrained_on=("mmseg.EncoderDecoder", "mmdet.SingleStageDetector", "mmdet.TwoStageDetector"),
    renamed_arguments={
        "img_scale": "scale",
        "flip_ratio": "prob",
        "img_prefix": "data_prefix=dict(img=...)",
        "img_dir": "data_prefix=dict(img_path=...)",
        "ann_dir": "data_prefix=dict(seg_map_path=...)",
        "filter_empty_gt": "filter_cfg=dict(filter_empty_gt=...)",
        "file_client_args": "backend_args",
    },
    registered_in_a_loop=("torchvision/",),
    needed_parts={"mmpretrain.ImageClassifier": "head", "mmcls.ImageClassifier": "head"},
)
VALUE_TYPES = ValueTypes(
    paths=("data_root", "ann_file", "img_suffix", "seg_map_suffix", "work_dir", "load_from"),
    numbers=("lr", "weight_decay", "momentum", "loss_weight", "ignore_index", "max_epochs", "max_iters"),
    whole_numbers=("num_classes", "num_things_classes", "num_stuff_classes", "batch_size", "num_workers"),
    key_tuples=dict.fromkeys(
        ["keys", "meta_keys", "algorithm_keys"],
        ("Collect", "PackDetInputs", "PackSegInputs", "PackInputs", "ImageToTensor", "ToTensor"),
    ),
    size_tuples={
        "img_scale": ("mmdet.Resize", "mmseg.Resize", "mmdet.Mosaic", "mmdet.MixUp", "mmdet.CachedMixUp"),
        "crop_size": ("mmseg.RandomCrop",),
    },
    pairs={"crop_size": ("mmdet.RandomCrop",)},
    floats={"prob": ("mmcv.RandomFlip",), "flip_ratio": ("mmdet.RandomFlip",)},
    counts={
        "num_classes": (
            *("BBoxHead", "AnchorHead", "AnchorFreeHead"),
            *("FCNHead", "PSPHead", "ASPPHead", "UPerHead", "SegformerHead"),
        )
    },
)
PARAMWISE_OPTIONS = (
    *("custom_keys", "bypass_duplicate", "bias_lr_mult", "dcn_offset_lr_mult"),
    *("bias_decay_mult", "norm_decay_mult", "dwconv_decay_mult"),
)

MMENGINE = ConfigConventions(
    settings=(
        *SETTINGS,
        *("train_dataloader", "val_dataloader", "test_dataloader", "val_evaluator", "test_evaluator", "val_cfg"),
        *("optim_wrapper", "param_scheduler", "default_hooks", "default_scope", "data_preprocessor", "visualizer"),
        *("log_processor", "env_cfg", "randomness", "resume"),
    ),
    foreign_settings=SUCCESSORS,
    builders=replace(
        BUILDERS,
        runner_parts=(
            *("train_cfg", "val_cfg", "test_cfg", "optim_wrapper", "param_scheduler"),
            *("visualizer", "visualizer.vis_backends"),
        ),
        need_a_type=("param_scheduler", "train_dataloader.collate_fn", "val_dataloader.collate_fn"),
        default_types={"optim_wrapper": "OptimWrapper", "val_cfg": "ValLoop"},
        hook_tables=("default_hooks",),
        loader_parts=("sampler", "batch_sampler"),
        builds_evaluators=True,
        preprocessors={
            "DetDataPreprocessor": (
                "mmdet.SingleStageDetector",
                "mmdet.TwoStageDetector",
                "mmdet.DetectionTransformer",
            ),
            "SegDataPreProcessor": ("mmseg.EncoderDecoder",),
        },
    ),
    value_types=replace(
        VALUE_TYPES,
        two_sides={"scale": ("Resize",), "size": ("SegDataPreProcessor",)},
        rescale_tuples={"scale": ("Resize",)},
        prefix_dicts={"mmdet.XMLDataset": "sub_data_root", "mmdet.BaseDetDataset": "img"},
    ),
    dataloaders=Dataloaders(
        renamed=RENAMED_LOADER_KEYS,
        own_keys=(
            *TORCH_LOADER_KEYS,
            *("batch_size", "num_workers", "dataset", "sampler", "batch_sampler", "collate_fn", "worker_init_fn"),
            *("num_batch_per_epoch", "disable_subprocess_warning"),
        ),
        needed=("train_dataloader", "val_dataloader"),
        finite_sampler="DefaultSampler",
        endless_sampler="InfiniteSampler",
    ),
    schedule=Schedule(
        optimizer="optim_wrapper.optimizer",
        constructor="optim_wrapper.constructor",
        optimizer_wrappers=("OptimWrapper", "AmpOptimWrapper"),
        paramwise_options=(*PARAMWISE_OPTIONS, "flat_decay_mult"),
        loops=Loops(
            all_or_none=(
                ("train_dataloader", "train_cfg", "optim_wrapper"),
                ("val_dataloader", "val_cfg", "val_evaluator"),
                ("test_dataloader", "test_cfg", "test_evaluator"),
            ),
            counts_epochs={"EpochBasedTrainLoop": True, "IterBasedTrainLoop": False},
            warm_up="LinearLR",
            driven_by_metrics=("ReduceOnPlateauParamScheduler",),
            hooks_with_a_length={"YOLOv5ParamSchedulerHook": "max_epochs", "PPYOLOEParamSchedulerHook": "total_epochs"},
        ),
    ),
    scope_key="default_scope",
    scope_aliases={"mmdetection": "mmdet", "mmsegmentation": "mmseg", "mmclassification": "mmpretrain"},
)
MMCV = ConfigConventions(
    settings=(*SETTINGS, *SUCCESSORS),
    foreign_settings={new.partition(".")[0]: old for old, new in reversed(SUCCESSORS.items())},
    builders=replace(
        BUILDERS,
        supplied=(*BUILDERS.supplied, "model"),
        runner_parts=("runner",),
        need_a_type=("runner",),
        hand_built_wrappers=("RepeatDataset", "ClassBalancedDataset", "ConcatDataset"),
        hand_built_keys=("type", "_delete_", "dataset", "datasets", "times", "oversample_thr", "separate_eval"),
        list_makes_datasets=("ann_file", "img_dir", "split"),
        functions={
            "datasets.build_dataset": "data",
            "datasets.build_dataloader": "data",
            **{f"models.build_{model}": "model" for model in ("detector", "segmentor", "classifier")},
            **{f"apis.train_{model}": "(?!model$).*" for model in ("detector", "segmentor", "model")},
        },
        fills_placeholders=True,
        beside_the_model=("train_cfg", "test_cfg"),
    ),
    value_types=VALUE_TYPES,
    dataloaders=Dataloaders(renamed=RENAMED_LOADER_KEYS),
    schedule=Schedule(
        optimizer="optimizer",
        constructor="optimizer.constructor",
        paramwise_options=PARAMWISE_OPTIONS,
        policy="lr_config",
        policy_hook="{}LrUpdaterHook",
        runner="runner",
        needed=(("optimizer",), ("lr_config",), ("runner", "total_epochs", "total_iters")),
        evaluation_hooks=("{}.core.EvalHook", "{}.core.DistEvalHook"),
    ),
    allows_upper_bound=True,
)
NO_FRAMEWORK = MMCV

# For the frameworks of the mmcv 1.x generation that hand the keys of `data` on to torch.
STRICT_MMCV_DATALOADERS = replace(
    MMCV.dataloaders,
    shared="data",
    shared_keys=(
        *("train", "val", "test", "train_dataloader", "val_dataloader", "test_dataloader"),
        *("samples_per_gpu", "workers_per_gpu", "num_gpus", "dist", "seed", "round_up", "sampler_cfg"),
        *TORCH_LOADER_KEYS,
    ),
    workers_persist=True,
)
