#!/bin/bash
# launch: sbatch job.sh configs/good.py
# exits: 0
#SBATCH --gres=gpu:1
module load cuda/11.7
source $(conda info --base)/etc/profile.d/conda.sh
conda activate mm
PROJECT=$SLURM_SUBMIT_DIR
cp -r $PROJECT/sample_configs "$TMPDIR"
cp -r $PROJECT/configs "$TMPDIR"
cd "$TMPDIR"
srun python -u $PROJECT/tools/train.py $1 --launcher="slurm" ${@:2}
cp -r work_dirs $PROJECT/
