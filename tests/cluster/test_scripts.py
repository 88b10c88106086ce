"""Which trainings a script may start, and what stops it first."""

import pytest
from launch_outcomes import JobFails, JobUnchecked

TRAIN = "python tools/train.py"
PARSER = """
import argparse
import mmseg
parser = argparse.ArgumentParser()
parser.add_argument('config')
parser.add_argument('--seed', type=int)
parser.add_argument('--resume-from')
parser.add_argument('--work-dir')
parser.add_argument('--cfg-options', nargs='+')
parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm'], default='none')
parser.add_argument('--local_rank', type=int, default=0)
gpus = parser.add_mutually_exclusive_group()
gpus.add_argument('--gpus', type=int)
gpus.add_argument('--gpu-id', type=int, default=0)
args = parser.parse_args()
print(args.launcher)
"""


@pytest.fixture
def job(plan, write):
    """`job(body)` is the plan of a batch script, whose train.py declares its arguments."""
    write("tools/train.py", PARSER)

    def run(body, arguments="", **keywords):
        write("job.sh", f"#!/bin/bash\n{body}\n")
        return plan(f"sbatch job.sh {arguments}", **keywords)

    return run


def checked(trainings):
    return [" ".join([training.config, *training.overrides]) for training in trainings]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"#SBATCH -a 0-1\nC=(a b none)\n{TRAIN} ${{C[$SLURM_ARRAY_TASK_ID]}}.py", ["a.py", "b.py"]),
        (f"#SBATCH -a 1\ncase $SLURM_ARRAY_TASK_ID in 0) {TRAIN} a.py;; 1) {TRAIN} b.py;; esac", ["b.py"]),
        (f"#SBATCH -a 0-3\n{TRAIN} a.py --cfg-options n=$((SLURM_ARRAY_TASK_ID / 2))", ["a.py n=0", "a.py n=1"]),
        (f"#SBATCH -a 0-999\n{TRAIN} a.py --seed $SLURM_ARRAY_TASK_ID --work-dir w/$SLURM_ARRAY_TASK_ID", ["a.py"]),
        (f"{TRAIN} a.py --cfg-options n=${{SLURM_ARRAY_TASK_ID:-5}}", ["a.py n=5"]),
        (f"[ -f w/1.pth ] && R='--resume-from w/1.pth'\n{TRAIN} a.py $R", ["a.py", "a.py resume_from=w/1.pth"]),
        (f"C=$(ls w/*.pth | tail -1)\n{TRAIN} a.py ${{C:+--resume-from $C}}", ["a.py"]),
        (f"if nvidia-smi | grep -q A100; then C=a; else C=b; fi\n{TRAIN} $C.py", ["b.py", "a.py"]),
        (f"C=a.py; [ -f local.py ] && C=local.py\n{TRAIN} $C", ["a.py"]),
        (f"[ -d /opt/none ] && source /opt/none/bin/activate\n{TRAIN} a.py", ["a.py"]),
        (f"case $(hostname) in far*) cd /far/project;; esac\n{TRAIN} a.py", ["a.py"]),
        (f"for c in {{a,b}}.py; do {TRAIN} $c || exit 1; done", ["a.py", "b.py"]),
        (f"declare -A C=([small]=a.py [large]=b.py)\n{TRAIN} ${{C[large]}}", ["b.py"]),
        (f"{TRAIN} a.py --cfg-options data.workers_per_gpu=$SLURM_CPUS_ON_NODE", ["a.py"]),
        (f"#SBATCH --gres=gpu:4\n{TRAIN} a.py --cfg-options n=$((2 * SLURM_GPUS_ON_NODE))", ["a.py n=8"]),
        (f"{TRAIN} a.py\ncurl -d '{TRAIN} a.py ended' url; notify 'train.py ended'; pylint tools/train.py", ["a.py"]),
        (f"echo '{TRAIN} b.py' > made.sh\nbash made.sh", ["b.py"]),
        (f"for c in $(find . -maxdepth 1 -name '?.py' | sort); do {TRAIN} $c; done", ["./a.py", "./b.py"]),
        (f"{TRAIN} a.py --work-dir $LOCAL_SCRATCH --cfg-options optimizer.lr=$(python lr.py)", ["a.py"]),
        (f"cd /; cd $(dirname $(scontrol show job 1 | awk -F= '/Command=/{{print $2}}'))\n{TRAIN} a.py", ["a.py"]),
        (f"cp a.py backup.py; {TRAIN} a.py | tee log; sed -i s/x/y/ a.py", ["a.py"]),
    ],
)
def test_each_possibility_is_checked(job, body, expected):
    assert checked(job(body)) == expected


def test_a_config_that_reads_the_array_index_is_checked_with_each(job, write):
    write("fold.py", "import os\nmodel = dict(fold=os.environ['FOLD'])")
    trainings = job(f"#SBATCH -a 1-2\nexport FOLD=$SLURM_ARRAY_TASK_ID\n{TRAIN} fold.py")
    assert [training.environment["FOLD"] for training in trainings] == ["1", "2"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("python tool/train.py a.py", "the script tool/train.py does not exist"),
        ("python tools/trian.py a.py", "the script tools/trian.py does not exist"),
        ("bash tools/dist_train.sh a.py 2", "the script tools/dist_train.sh does not exist"),
        ("cd $(dirname $0)\npython tools/train.py a.py", "does not exist"),
        (f"{TRAIN} typo.py", "the config 'typo.py', which does not exist"),
        (TRAIN, "required: config"),
        (f"{TRAIN} a.py --seed one", "invalid int value"),
        (f"{TRAIN} a.py --launcher torch", "invalid choice"),
        (f"{TRAIN} a.py --gpus 1 --gpu-id 1", "not allowed with"),
        (f"{TRAIN} a.py --cfg-options lr 0.1", "KEY=VALUE"),
        (f"srun {TRAIN} a.py --launcher pytorch", "--launcher pytorch needs RANK"),
        (f"#SBATCH --gres=gpu:2\n{TRAIN} a.py --gpu-id 2", "sees only 2"),
        ("torchrun --nproc_per_node=$2 tools/train.py a.py", "would stop at `--nproc_per_node=`"),
        (f'if [ $# -lt 1 ]; then echo "usage: job.sh CONFIG"; exit 1; fi\n{TRAIN} $1', "exits with 1, after `usage"),
        (f"{TRAIN} ${{1:?a config}}", "a config"),
        (f"set -u\nexport PYTHONPATH=.:$PYTHONPATH\n{TRAIN} a.py", "PYTHONPATH: unbound variable"),
        (f"#SBATCH -a 0-1\ncase $SLURM_ARRAY_TASK_ID in 0) C=a;; *) exit 2;; esac\n{TRAIN} $C.py", "exits with 2"),
    ],
)
@pytest.mark.parametrize("configs", [[], ["b.py"]])
def test_what_is_certain_to_stop_the_job_fails_it_whatever_config_is_named(job, body, why, configs):
    with pytest.raises(JobFails, match=why):
        job(body, configs=configs)


def test_a_script_that_is_not_executable_fails_the_job(job, write):
    write("train.sh", f"{TRAIN} $1").chmod(0o644)
    with pytest.raises(JobFails, match="is not executable"):
        job("./train.sh a.py")
    assert checked(job("chmod +x train.sh; ./train.sh a.py; srun train.sh b.py")) == ["a.py", "b.py"]


def test_dash_stops_at_what_only_bash_knows(job, write, project):
    write("dist_train.sh", f"{TRAIN} $1 ${{@:3}}")
    (project / "bin/sh").symlink_to(write("bin/dash"))
    with pytest.raises(JobFails, match="bad substitution"):
        job("sh dist_train.sh a.py 2")
    assert checked(job("bash dist_train.sh a.py 2")) == ["a.py"]


def test_a_parser_that_is_built_out_of_sight_rejects_nothing(job, write):
    write("tools/train.py", PARSER.replace("args = ", "add_lab_flags(parser)\nargs = "))
    assert checked(job(f"{TRAIN} a.py --lab-flag")) == ["a.py"]


@pytest.mark.parametrize(
    "change",
    [
        "sed -i s/3/2/ a.py",
        "perl -pi -e s/3/2/ $PWD/a.py",
        "echo 'x = 1' >> child.py",
        "cp b.py a.py",
        "ls > names.txt",
        "git checkout experiment",
        "python make.py --out a.py",
        "python -c \"open('a.py', 'w').write('')\"",
    ],
)
@pytest.mark.parametrize("configs", [[], ["child.py"]])
def test_a_job_that_rewrites_what_its_config_reads_is_unchecked(job, write, change, configs):
    write("child.py", "_base_ = ['a.py']\nclasses = open('names.txt').read().split()")
    write("names.txt")
    with pytest.raises(JobUnchecked, match="the job itself writes"):
        job(f"{change}\n{TRAIN} child.py", configs=configs)


def test_a_named_config_excuses_no_unknown_argument(job):
    with pytest.raises(JobUnchecked, match="only the job knows the argument"):
        job(f"{TRAIN} $(cat next) --cfg-options n=$RANDOM", configs=["a.py"])


def test_a_config_that_is_copied_away_from_its_bases_is_unchecked(job, write):
    write("child.py", "_base_ = 'a.py'")
    with pytest.raises(JobUnchecked, match="away from its bases"):
        job(f"mkdir run; cp child.py run\n{TRAIN} run/child.py")


def test_a_copy_is_checked_at_its_source(job, write, project):
    write("data/coco/train.json")
    staging = "mkdir -p $SLURM_TMPDIR/d\nrsync -a --exclude x data/coco $SLURM_TMPDIR/d"
    [training] = job(f"{staging}\n{TRAIN} a.py --cfg-options root=$SLURM_TMPDIR/d/coco/")
    assert training.overrides == [f"root={project}/data/coco/"]
    [training] = job(f"ln -s $PWD/data/coco linked\n{TRAIN} a.py")
    assert training.mounts["linked"] == f"{project}/data/coco"


@pytest.mark.parametrize(
    ("start", "distributed", "gpu"),
    [
        (f"{TRAIN} a.py --gpu-id 1", False, 1),
        (f"srun {TRAIN} a.py --launcher slurm --gpu-id 1", True, 0),
        ("torchrun tools/train.py a.py", False, 0),
        (f"{TRAIN} a.py --launcher $SLURM_SOMETHING", None, 0),
    ],
)
def test_the_launcher_flag_tells_whether_there_is_a_process_group(job, start, distributed, gpu):
    [training] = job(start)
    assert (training.distributed, training.gpu_id) == (distributed, gpu)


def test_a_shell_script_needs_no_folder_in_its_name(plan, write, project):
    write("dist_train.sh", f"{TRAIN} $1")
    (project / ".git").mkdir()
    write("sub/job.sh", "cd sub\ncd $(git rev-parse --show-toplevel)\nbash dist_train.sh b.py")
    assert checked(plan("bash sub/job.sh")) == ["b.py"]
