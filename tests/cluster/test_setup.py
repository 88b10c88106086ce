"""The environment that a script sets up, repeated without the rest of the script."""

import json
import os
import subprocess
import sys

import pytest
from launch_outcomes import JobFails

from cfglint.cluster import checks, containers
from cfglint.cluster.replay import replayed
from cfglint.options import Options

GOOD = "sample_configs/segmenter.py"
TRAIN = "python tools/train.py a.py"
MODULE = """() {
    case $2 in
        cuda) export CUDA_HOME=/cuda LD_LIBRARY_PATH=/cuda/lib;;
        mm) export PATH=$HOME/modules/mm/bin:$PATH;;
        *) echo "no module $2" >&2; return 1;;
    esac
}"""


@pytest.fixture
def after(plan, write, project, monkeypatch):
    """`after(body)` is the training of a batch script, once its set-up has been repeated on a node."""
    variables = {"HOME": str(project / "home"), "PATH": f"{project}/bin:{os.defpath}", "BASH_FUNC_module%%": MODULE}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    write("home/modules/mm/bin/python")

    def run(body, on_node=True):
        write("job.sh", f"#!/bin/bash\n{body}\n")
        [training] = plan("sbatch job.sh", env=variables)
        return replayed(training, is_where_it_runs=on_node)

    return run


def test_exports_build_on_what_a_module_really_sets(after, write, project):
    write("settings.sh", "LIB=${CUDA_HOME:-/none}/lib64\nexport LD_LIBRARY_PATH=$LIB:$LD_LIBRARY_PATH\n")
    body = "module load cuda\nsource settings.sh\nmodule load mm\nfor n in 1 2; do export N=$N$n; done\nONE='a b' "
    training = after(body + TRAIN)
    wanted = {"CUDA_HOME": "/cuda", "LD_LIBRARY_PATH": "/cuda/lib64:/cuda/lib", "N": "12", "ONE": "a b"}
    assert training.environment.items() >= wanted.items()
    assert (training.python, training.hidden_by) == (str(project / "home/modules/mm/bin/python"), None)


def test_an_argument_may_use_what_a_module_sets(after):
    assert after(f"module load cuda\n{TRAIN} --cfg-options root=$CUDA_HOME").overrides == ["root=/cuda"]


def test_deactivation_goes_back_to_the_interpreter_before(after, write, project):
    write("home/miniconda3/envs/mm/bin/python")
    training = after(f"module load mm\nconda activate mm\nconda deactivate\n{TRAIN}")
    assert training.python == str(project / "home/modules/mm/bin/python")


def test_nothing_else_of_the_script_is_repeated(after, write, project):
    write("settings.sh", "touch sourced\nexport A=$(touch substituted)/x\nmodule load cuda > log\n")
    before = sorted(os.listdir(project))
    body = "mkdir made; rm b.py\nsource settings.sh\nexport B='$(touch quoted)' C=${U:-`touch default`}\n"
    training = after(f"{body}module load mm\n{TRAIN}")
    assert sorted(os.listdir(project)) == sorted([*before, "job.sh"])
    assert (training.environment["CUDA_HOME"], training.environment["B"]) == ("/cuda", "$(touch quoted)")


def test_a_module_that_fails_stops_the_job_only_under_set_e(after):
    assert after(f"module load absent\n{TRAIN}").lacks is None
    assert after(f"set -e\nmodule load absent || true\n{TRAIN}").lacks is None
    assert after(f"set -e\nmodule load absent\n{TRAIN}").lacks == "`module load absent` fails: no module absent"


def test_a_login_node_without_the_module_leaves_the_interpreter_to_the_node(after):
    training = after(f"set -e\nmodule load absent\n{TRAIN}", on_node=False)
    assert (training.lacks, training.python, training.hidden_by) == (None, None, "`module load`")


def test_a_conda_environment_brings_its_own_variables(after, write, project):
    write("home/.condarc", "envs_dirs:\n  - ~/scratch/envs\nchannels: []\n")
    write("home/miniconda3/bin/conda")
    python = write("home/scratch/envs/mm/bin/python")
    write("home/scratch/envs/mm/conda-meta/state", json.dumps({"env_vars": {"A": "set"}}))
    write("home/scratch/envs/mm/etc/conda/activate.d/lib.sh", "export B=$CONDA_PREFIX/lib")
    training = after(f"module load cuda\nconda activate mm\n{TRAIN}")
    assert training.python == str(python)
    assert (training.environment["A"], training.environment["B"]) == ("set", f"{python.parents[1]}/lib")


def test_an_environment_that_only_a_modules_conda_knows_is_activated_for_real(after, write, project):
    write("home/modules/mm/bin/activate", '[ "$1" = lab ] && export PATH=$HOME/lab/bin:$PATH')
    python = write("home/lab/bin/python")
    assert after(f"module load mm\nsource activate lab\n{TRAIN}").python == str(python)
    assert after(f"module load mm\nsource activate lob\n{TRAIN}").lacks == "`source activate lob` fails"


@pytest.mark.parametrize(
    ("lines", "why"),
    [
        ("module load cuda\nconda activate nm", "the conda environment nm does not exist"),
        ("source venw/bin/activate", "venw does not exist"),
        ("module load cuda\n/envs/none/bin/python tools/train.py b.py", "the interpreter /envs/none/bin/python"),
    ],
)
def test_an_environment_that_doesnt_exist_fails_the_job(after, write, lines, why):
    write("home/miniconda3/bin/conda")
    with pytest.raises(JobFails, match=why):
        after(f"{lines}\n{TRAIN}")


@pytest.mark.parametrize(
    "lines",
    [
        "python -m venv made\nsource made/bin/activate",
        "virtualenv $SLURM_TMPDIR/env\nsource $SLURM_TMPDIR/env/bin/activate",
        "conda create -y -n new python\nconda activate new",
        "docker run mm \\",
    ],
)
def test_an_environment_that_cant_be_repeated_is_an_obstacle_and_no_fault(after, lines):
    training = after(f"{lines}\n{TRAIN}")
    assert (bool(training.obstacle), training.lacks, training.python) == (True, None, None)


def test_the_conda_init_block_names_its_installation(after, write):
    write("home/miniconda3/envs/mm/bin/python")
    python = write("opt/envs/mm/bin/python")
    write("opt/bin/conda", "#!/bin/sh\necho export HOOKED=1\n")
    block = """
        __conda_setup="$("$PWD/opt/bin/conda" 'shell.bash' 'hook' 2> /dev/null)"
        if [ $? -eq 0 ]; then eval "$__conda_setup"; else export PATH="$PWD/opt/bin:$PATH"; fi
        unset __conda_setup
        conda activate mm
    """
    training = after(block + TRAIN)
    assert (training.python, training.environment["HOOKED"]) == (str(python), "1")


def test_a_container_gets_its_own_set_up_and_interpreter(after, write, project, monkeypatch):
    write("bin/apptainer", '#!/bin/sh\necho "$APPTAINER_BIND $3"; shift 4; exec "$@"\n')
    write("home/modules/mm/bin/python3", '#!/bin/sh\necho "$A $*"\n')
    inner = "export PATH=$HOME/modules/mm/bin:\\$PATH A=1; touch ran; python3 /mnt/tools/train.py /mnt/a.py"
    training = after(f'apptainer exec -B $PWD:/mnt,$SLURM_JOB_ID mm.sif bash -c "{inner}"')
    assert training.config == str(project / "a.py")
    assert containers.prefix_here(training.prefix) is None
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    printed = subprocess.check_output(f"{containers.prefix_here(training.prefix)} python x.py", shell=True, text=True)
    assert printed.splitlines() == [f"{containers.OWN_FOLDER},{project} {project}:/mnt,7", "1 x.py"]
    assert not os.path.exists("ran")


def test_a_pyxis_image_is_entered_by_a_step_of_the_dry_runs_job(after, project):
    training = after(f"srun --container-image=mm.sqsh --container-save=new.sqsh {TRAIN}")
    mounts = f"--container-mounts={containers.OWN_FOLDER}:{containers.OWN_FOLDER}"
    assert training.prefix[:6] == ["srun", "--overlap", "--ntasks=1", "--container-image=mm.sqsh", mounts, "sh"]


@pytest.mark.parametrize(
    ("body", "device", "has_gpu"),
    [
        (f"#SBATCH --gpus=2\nexport CUDA_VISIBLE_DEVICES=0,1\n{TRAIN}", "auto", True),
        (f"#SBATCH --gpus=2\n{TRAIN}", "cpu", False),
        (f"#SBATCH --gpus=2\nCUDA_VISIBLE_DEVICES=-1 {TRAIN}", "auto", False),
        (TRAIN, "auto", False),
    ],
)
def test_the_dry_run_needs_the_gpu_that_the_job_asks_for(after, body, device, has_gpu):
    training = checks.with_gpus_of_slurm(after(body))
    assert checks.options_for(training, Options(device=device)).has_allocated_gpu == has_gpu
    assert training.environment.get("CUDA_VISIBLE_DEVICES") in (None, "-1")


def test_a_launch_inside_a_job_needs_that_jobs_gpu(plan, monkeypatch):
    [training] = plan(TRAIN)
    assert not checks.options_for(training, Options()).has_allocated_gpu
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    assert checks.options_for(training, Options()).has_allocated_gpu


def test_an_interpreter_without_the_scripts_framework_fails_the_job(cli, write):
    write("train.py", "import mmseg")
    done = cli("launch", "--allow-unchecked", "--no-dry-run", "--", sys.executable, "train.py", GOOD)
    assert (done.returncode, "train.py imports mmseg, which" in done.stderr) == (1, True)


def test_a_package_that_the_job_installs_leaves_it_unchecked(cli, write):
    write("train.py", "import mmseg")
    write("job.sh", f"pip install pytest mmsegmentation==1.2.2\n{sys.executable} train.py {GOOD}")
    done = cli("launch", "--check-only", "--", "sh", "job.sh")
    assert (done.returncode, "the job itself installs mmsegmentation" in done.stderr) == (2, True)


def test_the_dry_run_goes_through_the_container_here(cli, write, mm3):
    write("bin/apptainer", f'#!/bin/sh\nshift 3\nPATH={os.path.dirname(mm3)}:$PATH exec "$@"\n')
    command = ["bin/apptainer", "exec", "--nv", "mm.sif", "python", "/mm/tools/train.py", GOOD]
    done = cli("launch", "--check-only", "--", *command)
    assert (done.returncode, "dry run passed" in done.stderr) == (0, True), done.stderr
