#!/usr/bin/env bash
# launch: sbatch job.sh
# exits: 0
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
set -euo pipefail
trap 'echo "requeueing train.py"; scontrol requeue $SLURM_JOB_ID' USR1
eval "$($HOME/miniconda3/bin/conda shell.bash hook)"
conda activate mm
nodes=( $( scontrol show hostnames $SLURM_JOB_NODELIST ) )
head_node_ip=$(srun --nodes=1 --ntasks=1 -w "${nodes[0]}" hostname --ip-address)
WORK_DIR=work_dirs/${SLURM_JOB_NAME}
args=(configs/good.py --launcher pytorch --work-dir "$WORK_DIR")
if (( ${SLURM_RESTART_COUNT:-0} > 0 )); then
    args+=(--resume)
fi
srun --cpu-bind=none bash -c "torchrun --nnodes=$SLURM_NNODES --nproc_per_node=$SLURM_GPUS_PER_NODE \
    --node_rank=\$SLURM_NODEID --rdzv_id $RANDOM --rdzv_backend c10d --rdzv_endpoint $head_node_ip:29500 \
    tools/train.py ${args[*]}" &
wait
