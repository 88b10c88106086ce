"""The arguments that a launch hands to the dry run's script."""

import pytest

from cfglint.cluster.checks import options_for
from cfglint.cluster.command import essential
from cfglint.options import Options


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("a.py --fold 2 --amp", "a.py --fold 2 --amp"),
        ("a.py --work-dir runs/$RANDOM --amp", "a.py --amp"),
        ("--seed $RANDOM a.py --work-dir=$RANDOM", "a.py"),
        ("--amp a.py --cfg-options seed=$RANDOM lr=1", "--amp a.py --cfg-options lr=1"),
    ],
)
def test_values_that_only_the_job_knows_are_left_out(plan, write, project, given, kept):
    write("tools/train.py", "import mmseg")
    write("job.sh", f"python tools/train.py {given}")
    [training] = plan("bash job.sh")
    options = options_for(training, Options(script="other.py"))
    assert (options.script, options.command) == (str(project / "tools/train.py"), kept.split())


def test_a_named_config_takes_the_place_of_one_that_only_the_job_knows(plan, write):
    write("tools/train.py", "import mmseg")
    write("job.sh", "python tools/train.py $RANDOM.py --amp")
    [training] = plan("bash job.sh", configs=["b.py"])
    assert options_for(training, Options()).command == ["b.py", "--amp"]


def test_a_pass_holds_for_another_seed_and_work_folder():
    command = ["a.py", "--seed", "1", "--fold", "1", "--work-dir=runs", "--cfg-options", "work_dir=runs"]
    assert essential(command) == ["a.py", "--fold", "1"]
