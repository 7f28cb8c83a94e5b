#!/usr/bin/env bash
# Brings an analysis up to date on a GPU node: sbatch run.sbatch ANALYSIS_FOLDER [FILE_OR_FOLDER...]
# A job that is stopped loses at most one epoch, so it may be requeued.
#SBATCH --job-name=iact-run
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:1
#SBATCH --mem=32G
#SBATCH --time=08:00:00
#SBATCH --requeue
set -euo pipefail

exec iact run --home "$@"
