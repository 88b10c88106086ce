#!/bin/bash
# launch: sbatch job.sh
# exits: 1 train.py
#SBATCH --gres=gpu:1
%module load cuda
source ~/.bashrc
conda activate mm
# The backslash below escapes a space, so the config is on a line of its own.
python tools/train.py \ 
    configs/good.py --work-dir work_dirs/good
