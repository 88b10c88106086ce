#!/usr/bin/env bash
# launch: bash job.sh
# exits: 1 --validate
source $HOME/miniconda3/etc/profile.d/conda.sh
conda activate mm
set -x
CONFIG=./configs/good.py
GPUS=${5:-1}
SRUN_ARGS=${SRUN_ARGS:-""}
PY_ARGS=${PY_ARGS:-"--validate"}
srun -p debug --job-name=first --gres=gpu:${GPUS} --ntasks=${GPUS} --kill-on-bad-exit=1 ${SRUN_ARGS} \
    python -u tools/train.py ${CONFIG} --work-dir=work_dirs/first --launcher="slurm" ${PY_ARGS}
