#!/bin/bash
# launch: sbatch job.sh
# exits: 0
#SBATCH --gres=gpu:1
module purge
singularity run --nv \
    --overlay $HOME/mm.ext3:ro \
    $HOME/cuda.sif \
    /bin/bash -c "source /ext3/env.sh; conda activate mm; python tools/train.py configs/good.py --amp"
