#!/bin/bash
# launch: sbatch job.sh
# exits: 0
#SBATCH --out=log/%j.out
#SBATCH --gres=gpu:a100:1
echo "Starting on $(hostname) at `date`"
pwd; hostname
module purge
module load anaconda/2022.10 cuda/11.7
module list 2>&1
source activate mm
export PYTHONUNBUFFERED=1
export LD_LIBRARY_PATH=$CONDA_PREFIX/lib:$LD_LIBRARY_PATH
[ ! -d logs ] && echo "Making logs" && mkdir -p logs
nvidia-smi; nvcc --version; which python3
python -c "import torch; print(torch.__version__, torch.cuda.is_available())"
port=$(comm -23 <(seq 20000 65535 | sort) <(ss -tan | awk '{print $4}' | cut -d':' -f2 | sort -u) | shuf | head -n 1)
srun python3 -u tools/train.py configs/good.py --launcher="slurm" --cfg-options env_cfg.dist_cfg.port=${port} "${@:3}"
echo "tools/train.py finished" | mail -s "train.py configs/good.py" "$USER"
