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


def test_a_length_that_is_set_too_late_reaches_the_loop_and_the_schedule(fix):
    base = "_base_ = 'sample_configs/cascade_rcnn.py'\nmax_epochs = 300\ntrain_cfg = dict(max_epochs=max_epochs)\n"
    base += "param_scheduler = [dict(type='CosineAnnealingLR', begin=max_epochs // 2, end=max_epochs)]\n"
    config = "_base_ = 'base.py'\nmax_epochs = 20\n"
    assert fix(config, {"base.py": base}, unsafe=True)[0][len(config) :].strip().split("\n") == [
        "train_cfg = dict(max_epochs=20)",
        "_base_.param_scheduler[0].begin = 10",
        "_base_.param_scheduler[0].end = 20",
    ]
