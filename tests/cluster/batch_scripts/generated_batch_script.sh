#!/bin/bash
# launch: bash job.sh configs/good.py
# exits: 0
CONFIG_FILE=$1
OUTPUT_DIR=work_dirs/$(basename "${CONFIG_FILE%.py}")
SCRIPT=$(mktemp)
cat > $SCRIPT <<EOL
#!/bin/bash
#SBATCH --gpus-per-node=2
#SBATCH --ntasks-per-node=2
source \$HOME/miniconda3/bin/activate mm
export MASTER_PORT=\$(($RANDOM % 31337 + 10000))
export MASTER_ADDR=\$(scontrol show hostnames "\$SLURM_JOB_NODELIST" | head -n 1)
srun python tools/train.py $CONFIG_FILE --work-dir=$OUTPUT_DIR --launcher="slurm" | tee $OUTPUT_DIR.log
EOL
sbatch $SCRIPT
rm -f $SCRIPT
