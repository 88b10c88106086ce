#!/bin/bash
# launch: sbatch job.sh
# exits: 1 num-classes-mismatch
#SBATCH --array=1-3%2
#SBATCH --gres=gpu:1
source ~/.bashrc
conda activate mm
table=configs/experiments.tsv
config=$(awk -v id=$SLURM_ARRAY_TASK_ID '$1==id {print $2}' $table)
lr=$(awk -v id=$SLURM_ARRAY_TASK_ID '$1==id {print $3}' $table)
echo "Task ${SLURM_ARRAY_TASK_ID}: ${config} at ${lr}" >> tasks.txt
python tools/train.py configs/${config}.py --cfg-options optim_wrapper.optimizer.lr=${lr} \
    --work-dir work_dirs/${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}
