"""A crash is placed at its key, and one that the dry run brings about is not the job's."""

from pathlib import Path

import pytest
from oracle import Oracle, job_of

from cfglint.dryrun.problems import Diagnosis
from cfglint.dryrun.worker import Outcome
from cfglint.guest.protocol import Note, Skip
from cfglint.guest.wire import decode

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\n"
ON_SIX_IMAGES = (
    "_base_.val_dataloader.dataset.ann_file = 'train.json'\n"
    "_base_.val_evaluator.ann_file = _base_.data_root + 'train.json'\n"
)
OWN = "custom_imports = dict(imports=['own'])\n"


@pytest.fixture(scope="module")
def real(mm3):
    with Oracle(mm3, Path(__file__).with_name("real_crashes.py")) as oracle:
        yield oracle


@pytest.fixture
def run(real, project, warm_loader):
    """`run(config_text, own_module)` gives the dry run's problems, and its outcome."""

    def run(config, own=None):
        Path("config.py").write_text(config + (OWN if own else ""))
        Path("own.py").write_text(own or "")
        outcome = Outcome(decode(real.ask("messages_of", config="config.py").encode()))
        return [problem for _, problem in Diagnosis(job_of("config.py"), outcome).problems()], outcome

    return run


SLIPS = {
    "the second of three dicts of one class": (
        "_base_.model.roi_head.bbox_head[1].loss_cls = dict(tpe='CrossEntropyLoss')",
        "model.roi_head.bbox_head.1.loss_cls.tpe",
        "model.roi_head.bbox_head.1.loss_cls has no `type`, but has `tpe`",
    ),
    "an empty dict": (
        "_base_.train_dataloader.dataset.pipeline[4].clear()",
        "train_dataloader.dataset.pipeline.4",
        "train_dataloader.dataset.pipeline.4 has no `type`",
    ),
    "a layer that no registry builds": (
        "model = dict(neck=dict(norm_cfg=dict(type='GN')))",
        "model.neck.norm_cfg",
        "model.neck.norm_cfg has no `num_groups`",
    ),
    "a key that a step reads": (
        "rpn = _base_.model.train_cfg.rpn\nrpn.pos_weigt = rpn.pop('pos_weight')\ndel rpn",
        "model.train_cfg.rpn.pos_weigt",
        "model.train_cfg.rpn has no `pos_weight`, but has `pos_weigt`",
    ),
    "a dict that is copied, emptied and unpacked": (
        "del _base_.model.train_cfg.rpn_proposal.nms['iou_threshold']",
        "model.train_cfg.rpn_proposal.nms",
        "model.train_cfg.rpn_proposal.nms has no `iou_threshold`",
    ),
    "a name that is looked up as None": (
        "optim_wrapper = dict(optimizer=dict(type='AdmW'))",
        "optim_wrapper.optimizer.type",
        "the failing call reads optim_wrapper.optimizer.type = 'AdmW'",
    ),
    "a step before the one that it needs": (
        "del _base_.train_dataloader.dataset.pipeline[0]",
        "train_dataloader.dataset.pipeline.1",
        "`Resize` (train_dataloader.dataset.pipeline.1) wants `scale_factor`",
    ),
    "a field that the model needs": (
        "del _base_.train_dataloader.dataset.pipeline[1]",
        "train_dataloader.dataset.pipeline",
        "wants `labels` of each sample",
    ),
    "a folder": (
        "train_dataloader = dict(dataset=dict(data_prefix=dict(img='imags/')))",
        "train_dataloader.dataset.data_prefix.img",
        "sample_configs/data/coco/imags doesn't exist",
    ),
    "a width": (
        "model = dict(neck=dict(out_channels=24))",
        "model.rpn_head.in_channels",
        "`RPNHead` (model.rpn_head) refused a tensor from `FPN` (model.neck); 16 is model.rpn_head.in_channels; "
        "16 is model.rpn_head.feat_channels; 24 is model.neck.out_channels",
    ),
    "a length": (
        "model = dict(rpn_head=dict(bbox_coder=dict(type='DeltaXYWHBBoxCoder', target_stds=[1, 1, 1])))",
        "model.rpn_head.bbox_coder.target_stds",
        "3 is the length of model.rpn_head.bbox_coder.target_stds",
    ),
    "a size that no count equals": (
        "_base_.model.roi_head.bbox_roi_extractor.roi_layer.output_size = 5",
        "model.roi_head.bbox_head.0",
        "the shapes in model.roi_head.bbox_roi_extractor follow from ",
    ),
}


@pytest.mark.parametrize(("slip", "key", "words"), SLIPS.values(), ids=SLIPS)
def test_a_crash_is_placed_at_its_key(run, slip, key, words):
    (problem,), _ = run(f"{CASCADE}{slip}\n")
    assert problem.at.key == key
    assert words in "; ".join(problem.details)


def test_a_size_that_a_loss_refuses_is_the_count_of_its_head(run):
    own = """
import torch
from mmengine.registry import MODELS
from sample_configs.torch_only_parts import PixelHead

@MODELS.register_module()
class Heatmaps(torch.nn.Module):
    def forward(self, maps):
        assert maps.shape[1] == 17
        return maps.sum()

@MODELS.register_module()
class PoseHead(PixelHead):
    def __init__(self, out_channels, loss):
        super().__init__(16, out_channels)
        self.loss = MODELS.build(loss)

    def forward(self, features, labels):
        return self.loss(self.classify(features))
"""
    head = "dict(_delete_=True, type='PoseHead', out_channels=19, loss=dict(type='Heatmaps'))"
    (problem,), _ = run(f"_base_ = 'sample_configs/torch_only.py'\nmodel = dict(head={head})\n", own)
    assert problem.at.key == "model.head.out_channels"
    assert problem.details[:2] == [
        "`Heatmaps` (model.head.loss) refused a tensor from `PoseHead` (model.head)",
        "19 is model.head.out_channels",
    ]


def own_detector(body):
    """A config and a module, whose detector runs this on each predicted sample."""
    own = f"""
import torch
from mmdet.models import CascadeRCNN
from mmdet.registry import MODELS

@MODELS.register_module()
class Own(CascadeRCNN):
    def predict(self, images, samples):
        level = self.extract_feat(images)[0]
        for sample in super().predict(images, samples):
            found = sample.pred_instances
            {body}
        return samples
"""
    return CASCADE + "model = dict(type='Own')\n", own


def test_recall_is_scored_on_a_subset(run):
    problems, outcome = run(
        CASCADE + ON_SIX_IMAGES + "val_evaluator = dict(metric='proposal_fast')\n",
        "import mmdet.evaluation.metrics.coco_metric as coco, numpy\n"
        "def counted(truths, found, *args, **kwargs):\n"
        "    assert len(truths) == len(found) < 6\n    return numpy.zeros((3, 1))\n"
        "coco.eval_recalls = counted\n",
    )
    assert (problems, outcome.every(Skip)) == ([], [])


def test_a_prediction_is_inserted_into_an_empty_result_with_float_labels(run):
    problems, outcome = run(*own_detector("found.labels = found.labels.float(); sample.pred_instances = found[:0]"))
    assert (problems, outcome.every(Skip)) == ([], [])


def test_an_evaluator_that_refuses_only_the_inserted_prediction_is_not_blamed(run):
    config, own = own_detector("found.weights = torch.ones(len(found))")
    own += """
from mmdet.evaluation import CocoMetric
from mmdet.registry import METRICS

@METRICS.register_module()
class Weighed(CocoMetric):
    def process(self, batch, samples):
        assert all(sample['pred_instances']['weights'].all() for sample in samples)
        super().process(batch, samples)
"""
    problems, outcome = run(config + "val_evaluator = dict(type='Weighed')\n", own)
    assert (problems, [skip.what for skip in outcome.every(Skip)]) == ([], ["a prediction with every label"])


def test_a_crash_on_the_values_that_untrained_weights_give_is_no_error(run):
    problems, outcome = run(*own_detector("assert level[0, 0].std() < 1e-6"))
    assert problems == []
    assert outcome.last(Note).text.startswith("validated on constant outputs, since untrained weights")


@pytest.mark.parametrize(
    "body", ["assert level.shape[1] == 3", "if level[0, 0].std() > 1e-6:\n                level.view(7)"]
)
def test_a_crash_in_predicting_stands_unless_its_line_runs_on_other_values(run, body):
    (problem,), _ = run(*own_detector(body))
    assert (problem.severity, problem.traceback[-1].split(": ")[-1]) == ("error", body.split("  ")[-1].strip())


@pytest.mark.parametrize(
    ("size", "samples", "attributes", "smallest"), [(32, 5, {}, 8), (7, 3, {}, 7), (32, 5, {"batch_size": 32}, 32)]
)
def test_a_smaller_batch_divides_the_true_one(real, size, samples, attributes, smallest):
    assert real.ask("smallest_size", size=size, samples=samples, attributes=attributes) == smallest
