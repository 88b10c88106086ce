#!/bin/bash
# launch: bash job.sh 29511 broken
# exits: 1 num-classes-mismatch
sbatch <<EOT
#!/bin/bash
#SBATCH --job-name="S"$2"R"
#SBATCH --gres=gpu:2
#SBATCH -v

module load cuda/11.7
source ~/miniconda3/etc/profile.d/conda.sh
conda activate mm
PORT="$1" bash tools/dist_train.sh configs/"$2".py 2 --work-dir work_dirs/"$2"_\$SLURM_JOB_ID
EOT
