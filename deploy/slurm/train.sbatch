#!/usr/bin/env bash
# Trains on two nodes of four GPUs, then evaluates and predicts: sbatch train.sbatch ANALYSIS_FOLDER
#SBATCH --job-name=iact-train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --gres=gpu:4
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail
export IACT_HOME=${1:?name the analysis folder}

iact run --until features
first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
srun torchrun --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node gpu \
  --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$first_node:29500" --no-python iact train
iact run
