import shutil
import sys
from textwrap import dedent

import pytest
from oracle import job_of
from support import REPOSITORY, only, rules_of, stock

from cfglint.plugin import UNKNOWN
from cfglint.source.environment import find_environment
from cfglint.source.index import Index
from cfglint.source.packages import from_catalogue, outline_package
from cfglint.source.releases import MAJORS
from cfglint.system.store import Store

CASCADE = "_base_ = 'sample_configs/cascade_rcnn.py'\ncustom_imports = dict(imports=['lab'])\n"


@pytest.fixture
def define(project):
    def run(source, name):
        (project / "lab.py").write_text(dedent(source))
        return Index(find_environment(sys.executable), 3, Store(False)).definition(f"lab.{name}")

    return run


def test_defaults_come_through_kwargs_and_parent_calls(define):
    source = """
        class Base:
            def __init__(self, size, depth=18, suffix='.jpg'): ...
        class Middle(Base):
            def __init__(self, width=4, **kwargs):
                super().__init__(suffix='.png', **kwargs)
        class Leaf(Middle): ...
    """
    signature = define(source, "Leaf").signature
    assert (signature.accepted, signature.required, signature.open) == (["width", "size", "depth"], ["size"], False)
    assert signature.defaults == {"width": 4, "depth": 18, "suffix": ".png"}


def test_a_constructor_that_keeps_its_kwargs_takes_anything(define):
    assert define("class A:\n  def __init__(self, **kwargs):\n    self.rest = kwargs", "A").signature.open


def test_a_decorator_may_give_a_class_other_arguments(define):
    assert define("from dataclasses import dataclass\n@dataclass\nclass A:\n  size: int", "A").signature.open
    assert not define("@MODELS.register_module()\nclass A: ...", "A").signature.open


def test_metainfo_follows_names_and_the_second_base(define):
    source = """
        from mmdet.datasets import VOCDataset
        NAMES = ('a',) + ('b',)
        class Mixin: ...
        class Stock(Mixin, VOCDataset): ...
        class Own(VOCDataset):
            METAINFO: dict = dict(classes=NAMES, palette=load())
    """
    assert len(define(source, "Stock").attribute("METAINFO")["classes"]) == 20
    assert define(source, "Own").attribute("METAINFO") == {"classes": ("a", "b"), "palette": UNKNOWN}


HEAD = """
from mmdet.models import Shared2FCBBoxHead
from mmdet.registry import MODELS

@MODELS.register_module()
class LabHead(Shared2FCBBoxHead):
    def __init__(self, num_classes={}, **kwargs):
        super().__init__(num_classes=num_classes, **kwargs)
"""
USES_HEAD = CASCADE + "_base_.model.roi_head.bbox_head[1] = dict(type='LabHead', in_channels=16)\n"


def test_an_omitted_count_has_the_default_of_the_projects_class(check):
    assert rules_of(check(USES_HEAD, {"lab.py": HEAD.format(3)})) == []
    finding = only(check(USES_HEAD, {"lab.py": HEAD.format(7)}))
    assert (finding.key, finding.line) == ("model.roi_head.bbox_head.1.num_classes", 3)
    assert "num_classes=7 by default" in finding.message


def test_project_modules_are_found_on_pythonpath_before_the_current_folder(check, project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project / "elsewhere"))
    assert rules_of(check(USES_HEAD, {"lab.py": HEAD.format(7), "elsewhere/lab.py": HEAD.format(3)})) == []


def test_a_checkout_with_edited_metainfo_is_read(check, project, mm3):
    skipped = shutil.ignore_patterns(".mim", "__pycache__")
    shutil.copytree(stock(mm3, "mmdet").parent, project / "mmdet", ignore=skipped)
    with open(project / "mmdet/datasets/coco.py", "a") as file:
        file.write("\nclass CocoDataset(BaseDetDataset):\n    METAINFO = dict(classes=('disc', 'square', 'wedge'))\n")
    (project / "config.py").write_text(
        (REPOSITORY / "sample_configs/cascade_rcnn.py").read_text().replace("metainfo=metainfo,", "")
    )
    job = job_of("config.py")
    assert job.framework.installed
    assert job.datasets[0].classes.names == ("disc", "square", "wedge")


def test_the_catalogue_is_what_the_indexer_makes_of_the_releases(mm3, mm2):
    for era, python, anchor in (3, mm3, "mmdet"), (2, mm2, "mmdet"):
        for package, major in MAJORS[era].items():
            folder = stock(python, anchor).parents[1] / package
            if folder.is_dir():
                indexed = outline_package(str(folder), package, Store(False)).modules
                assert from_catalogue(package, major).modules == indexed, f"run scripts/make_catalogue.py on {folder}"
