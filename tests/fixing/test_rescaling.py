BASE = """_base_ = 'sample_configs/cascade_rcnn.py'
param_scheduler = [dict(type='LinearLR', end=20), dict(type='CosineAnnealingLR', begin=20, end=300, T_max=280)]
"""
CONFIG = "_base_ = 'base.py'\ntrain_cfg = dict(max_epochs=60)\n"


def test_only_an_unsafe_fix_rescales_an_inherited_schedule(fix):
    assert fix(CONFIG, {"base.py": BASE})[0] == CONFIG
    assert set(fix(CONFIG, {"base.py": BASE}, unsafe=True)[0][len(CONFIG) :].split("\n")) - {""} == {
        "_base_.param_scheduler[0].end = 4",
        "_base_.param_scheduler[1].begin = 4",
        "_base_.param_scheduler[1].end = 60",
        "_base_.param_scheduler[1].T_max = 56",
    }
