"""What `launch` takes from a command."""

import pytest
from launch_outcomes import JobFails, JobUnchecked
from support import stock


def batch(plan, write, body, command="sbatch job.sh", **keywords):
    write("job.sh", f"#!/bin/bash\n{body}\n")
    return plan(command, **keywords)


@pytest.mark.parametrize(
    ("command", "gpus"),
    [
        ("python -u -W ignore tools/train.py a.py", None),
        ("./tools/train.py a.py", None),
        ("python -m tools.train a.py", None),
        ("env -u X A=1 nohup nice -n 5 python tools/train.py a.py", None),
        ("python -m torch.distributed.launch --nproc_per_node=4 --use_env tools/train.py a.py", 4),
        ("python -m torch.distributed.run --nnodes 2 --nproc-per-node 4 -m tools.train a.py", 8),
        ("python -m torch.distributed.run --nproc_per_node gpu tools/train.py a.py", None),
        ("srun -lu -pdebug -K1 -N2 --ntasks-per-node 4 --exclusive python tools/train.py a.py", 8),
        ("srun --ntasks=3 --part debug -- bash -ec 'python tools/train.py $0' a.py", 3),
        ("sbatch -n 2 --wrap 'srun python tools/train.py a.py'", 2),
        ("mim train mmdet a.py", None),
        ("mim train det a.py -G 4 --launcher pytorch", 4),
        ("python -m mim train mmdet a.py -l slurm --gpus 8 -g 4 -p big --srun-args '--qos high'", 8),
    ],
)
def test_each_launcher_gives_the_config_its_changes_and_the_gpu_count(plan, project, command, gpus):
    [training] = plan(command)
    assert (training.config, training.python, training.gpus) == ("a.py", str(project / "bin/python"), gpus)


def test_torchrun_uses_its_own_interpreter(plan, project):
    [training] = plan("torchrun --standalone --nproc_per_node 2 tools/train.py a.py --cfg-options x=1")
    assert (training.python, training.gpus, training.overrides) == (str(project / "torch/bin/python3.9"), 2, ["x=1"])


def test_mim_on_slurm_gives_the_allocation(plan):
    [training] = plan("mim train mmdet a.py -l slurm -G 8 -g 4 -p big --srun-args '--qos high' --cfg-options x=1")
    assert training.allocation.items() >= {"partition": "big", "gres": "gpu:4", "qos": "high"}.items()
    assert training.overrides == ["x=1"]


def test_a_bare_script_sees_its_own_folder_and_a_module_the_current_one(plan, project):
    assert plan("python tools/train.py a.py")[0].module_path == [str(project / "tools")]
    assert plan("python -m tools.train a.py")[0].module_path == [str(project)]


def test_srun_inside_an_allocation_makes_no_job(plan):
    assert plan("srun -p big python tools/train.py a.py")[0].allocation == {"partition": "big"}
    assert plan("srun python tools/train.py a.py", env={"SLURM_JOB_ID": "7"})[0].allocation is None


def test_a_batch_script_gives_its_folder_variables_and_arguments(plan, write, project):
    write("repo/configs/x y.py", "_base_ = []")
    write("repo/settings.sh", "LR=0.1\n")
    body = """
        cd "$SLURM_SUBMIT_DIR/repo" || exit 1
        source settings.sh
        export PYTHONPATH=$PWD:$PYTHONPATH
        export MASTER_PORT=$((SLURM_JOB_ID % 1000))
        echo python tools/train.py other.py
        srun python ../tools/train.py "configs/$1.py" \\
            --work-dir work/$SLURM_JOB_ID \\
            --cfg-options optimizer.lr=$LR name=$NAME 2>&1 | tee log
    """
    [training] = batch(plan, write, body, "sbatch --export=ALL,NAME=given job.sh 'x y'", env={"NAME": "inherited"})
    assert (training.folder, training.config) == (str(project / "repo"), str(project / "repo/configs/x y.py"))
    assert training.overrides == ["optimizer.lr=0.1", "name=given"]
    assert training.environment == {"PYTHONPATH": f"{project}/repo:", "NAME": "given"}
    assert training.left_out == []


def test_every_training_of_a_script_is_checked(plan, write):
    trainings = batch(plan, write, "for c in a b a; do python tools/train.py $c.py; python tools/test.py $c.py; done")
    assert [training.config for training in trainings] == ["a.py", "b.py"]


def test_a_script_that_submits_itself_is_followed(plan, write):
    body = '#SBATCH -p big\nif [ -z "$SLURM_JOB_ID" ]; then sbatch $0; exit; fi\npython tools/train.py a.py'
    [training] = batch(plan, write, body, "bash job.sh")
    assert training.allocation == {"partition": "big"}


@pytest.mark.parametrize(
    ("lines", "prefix"),
    [
        ("source venv/bin/activate", "venv"),
        (". ~/.bashrc\nconda activate mm", "home/miniconda3/envs/mm"),
        ('eval "$(conda shell.bash hook)"\nconda activate ./venv', "venv"),
        ("source opt/etc/profile.d/conda.sh && conda activate mm", "opt/envs/mm"),
        ("source opt/bin/activate mm", "opt/envs/mm"),
        ("source activate mm", "home/miniconda3/envs/mm"),
        ("export PATH=$PWD/venv/bin:$PATH", "venv"),
        ("conda run --no-capture-output -n mm \\", "home/miniconda3/envs/mm"),
    ],
)
def test_an_activation_gives_the_interpreter(plan, write, project, lines, prefix):
    for folder in ("venv", "home/miniconda3/envs/mm", "opt/envs/mm"):
        write(f"{folder}/bin/python")
    write("opt/bin/activate")
    write("opt/etc/profile.d/conda.sh")
    [training] = batch(plan, write, f"{lines}\npython tools/train.py a.py")
    assert training.python == str(project / prefix / "bin/python")


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ("module load python/3.9\n", "module load"),
        ("apptainer exec --nv mm.sif ", "apptainer"),
        ("srun --container-image=nvcr.io#pytorch --container-remap-root ", "container"),
        ("$(cat launcher) ", "launcher"),
        ("conda activate absent\n", "absent"),
        ("source /nowhere/setup.sh\n", "setup.sh"),
        ("#SBATCH --export=NONE\n", "--export"),
    ],
)
def test_a_hidden_interpreter_is_not_guessed(plan, write, start, cause):
    [training] = batch(plan, write, f"{start}python tools/train.py a.py")
    assert (training.config, training.python) == ("a.py", None)
    assert cause in training.hidden_by


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("#SBATCH --array=0-99\npython tools/train.py $SLURM_ARRAY_TASK_ID.py", "job.sh:3: only the job.*--config"),
        ("python tools/train.py a.py\npython tools/train.py $(cat next)", r"the config \$\(cat next\)"),
        ("python tools/train.py a.py $(cat flags)", r"the argument \$\(cat flags\)"),
        ("python tools/train.py a.py --cfg-options model.n=$SLURM_PROCID", "model.n="),
        ("python tools/train.py a.py\nls *.py | xargs -n1 python tools/train.py", "xargs"),
        ("python tools/train.py a.py\npython $(cat script) b.py", "the script"),
        ("sed s/x/y/ b.py > a.py\npython tools/train.py a.py", "the job itself writes a.py"),
        ("cd $SLURM_TMPDIR\npython tools/train.py a.py", "isn't a folder here"),
        ("python tools/train.py absent.py", "there is no file absent.py"),
        ("python tools/train.py a.py\nif", "can't be read"),
        ("python tools/train.py a.py\n./made_later.sh", "made_later.sh can't be read"),
        ('python tools/train.py a.py\neval "$(cat command)"', "can't follow"),
        ("python tools/train.py a.py\ntmux new 'python tools/train.py b.py'", "tmux"),
        ("python sweep.py", "no training script"),
    ],
)
def test_a_job_that_isnt_certain_is_unchecked(plan, write, body, why):
    with pytest.raises(JobUnchecked, match=why):
        batch(plan, write, body)


def test_named_configs_are_checked_as_the_job_would_run_them(plan, write, project):
    write("sub/c.py", "_base_ = []")
    body = "cd sub\npython ../tools/train.py c.py\npython ../tools/train.py $SLURM_PROCID.py --cfg-options x=1"
    trainings = batch(plan, write, body, configs=["a.py", "b.py"])
    expected = [("sub/c.py", []), ("a.py", ["x=1"]), ("b.py", ["x=1"])]
    assert [(t.config, t.overrides) for t in trainings] == [
        (str(project / name), changes) for name, changes in expected
    ]
    assert {training.folder for training in trainings} == {str(project / "sub")}


def test_a_named_config_serves_for_a_script_that_isnt_known(plan, write, project):
    write("venv/bin/python")
    write("sweep.py")
    [training] = batch(plan, write, "#SBATCH -p big\n. venv/bin/activate\npython sweep.py\ndate", configs=["b.py"])
    assert (training.config, training.python) == ("b.py", str(project / "venv/bin/python"))
    assert training.allocation == {"partition": "big"}


def test_options_can_stand_in_for_what_only_the_job_knows(plan, write):
    body = "python tools/train.py a.py --cfg-options root=$SLURM_TMPDIR/coco/ n=$SLURM_PROCID"
    [training] = batch(plan, write, body, path_map={"$SLURM_TMPDIR": "/data"}, cfg_options=["n=1"])
    assert training.overrides == ["root=/data/coco/"]


def test_another_projects_train_script_is_not_taken_for_ours(plan, write):
    write("gpt.yaml", "model:\n  type: gpt\n")
    with pytest.raises(JobUnchecked, match="doesn't look like an OpenMMLab config"):
        plan("python tools/train.py gpt.yaml")


PACKAGES = [("mm3", name) for name in ("mmdet", "mmseg", "mmpretrain", "mmyolo")]
PACKAGES += [("mm2", name) for name in ("mmdet", "mmseg", "mmcls")]


@pytest.fixture
def tools(plan, project, mm3, mm2):
    """`tools(stack, package)` puts an installed framework's own scripts in the project."""

    def install(stack, package):
        for script in (stock({"mm3": mm3, "mm2": mm2}[stack], package) / "tools").glob("*train.*"):
            (project / "tools" / script.name).write_bytes(script.read_bytes())

    return install


@pytest.mark.parametrize(("stack", "package"), PACKAGES)
def test_the_frameworks_own_launch_scripts(plan, tools, project, stack, package):
    tools(stack, package)
    [training] = plan("bash tools/dist_train.sh a.py 4 --cfg-options x=1", env={"NNODES": "2"})
    assert (training.config, training.gpus, training.overrides[0]) == ("a.py", 8, "x=1")
    assert training.environment == {"PYTHONPATH": "tools/..:"}
    work = "" if package == "mmseg" else "work"
    [training] = plan(f"env GPUS=16 SRUN_ARGS=-Alab bash tools/slurm_train.sh big name a.py {work} --cfg-options x=1")
    assert (training.config, training.gpus, "x=1" in training.overrides) == ("a.py", 16, True)
    assert training.allocation.items() >= {"partition": "big", "account": "lab"}.items()
    assert plan("python tools/train.py a.py")[0].gpus == 1


AMP = ["optim_wrapper.type=AmpOptimWrapper", "optim_wrapper.loss_scale=dynamic"]


@pytest.mark.parametrize(
    ("stack", "package", "flags", "overrides"),
    [
        ("mm3", "mmdet", "--amp --work w --cfg-options work_dir=x", ["work_dir=x", "work_dir=w", *AMP]),
        ("mm3", "mmpretrain", "--cfg-options work_dir=x --amp --work-dir w", ["work_dir=w", AMP[0], "work_dir=x"]),
        ("mm3", "mmdet", "--resume", ["resume=True", "load_from=None"]),
        ("mm3", "mmyolo", "--resume 'my run/1.pth'", ["resume=True", 'load_from=json:"my run/1.pth"']),
        ("mm3", "mmseg", "--resume", ["resume=True"]),
        ("mm3", "mmseg", "", ["resume=False"]),
        ("mm2", "mmdet", "--options a=1 b=2 --resume-from x.pth --seed 3", ["a=1", "b=2", "resume_from=x.pth"]),
        ("mm2", "mmseg", "--load-from x.pth --work-dir 2024", ['work_dir=json:"2024"', "load_from=x.pth"]),
    ],
)
def test_the_flags_of_train_py_become_the_changes_that_it_makes(plan, tools, stack, package, flags, overrides):
    tools(stack, package)
    assert plan(f"python tools/train.py a.py {flags}")[0].overrides == overrides


@pytest.mark.parametrize("flags", ["--resume-from x.pth", "--resume x.pth", "--work-dir"])
def test_arguments_that_train_py_would_refuse_start_nothing(plan, tools, flags):
    tools("mm3", "mmseg")
    with pytest.raises(JobFails, match="would stop at its arguments"):
        plan(f"python tools/train.py a.py {flags}")


def test_mim_finds_the_packages_own_script_and_configs(plan, write, mm3):
    write("bin/mim", f"#!{mm3}\n")
    [training] = plan("mim train mmdet retinanet_r18_fpn_1x_coco.py")
    folder = stock(mm3, "mmdet").resolve()
    assert training.config == str(folder / "configs/retinanet/retinanet_r18_fpn_1x_coco.py")
    assert (training.python, training.module_path, training.gpus) == (mm3, [str(folder / "tools")], 1)
