#!/usr/bin/env bash
# launch: sbatch job.sh configs/good.py
# exits: 1 train.py
#SBATCH --gres=gpu:2
# Slurm runs a copy of this script from its spool folder, where there is no tools/.
source ~/miniconda3/etc/profile.d/conda.sh
conda activate mm
CONFIG=$1
PYTHONPATH="$(dirname $0)":$PYTHONPATH \
python -m torch.distributed.launch --nproc_per_node=2 $(dirname "$0")/tools/train.py $CONFIG --launcher pytorch
