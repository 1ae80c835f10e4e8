#!/bin/bash
# Despeckles an archive as a Slurm job array. Each task takes one shard:
#
#   sbatch --array=1-16 archive.sbatch /data/scans /data/clean --preset smooth
#
# Add --gpus-per-task=1 for GPUs. Both folders must be on a disk that every node sees. A task that
# is requeued, like an array that is submitted again, does only what is missing.
#
#SBATCH --job-name=despeckle
#SBATCH --array=1-4
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=4
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=despeckle-%A_%a.jsonl
#SBATCH --error=despeckle-%A_%a.log
set -euo pipefail

if (($# < 2)); then
    echo "usage: sbatch archive.sbatch INPUT-FOLDER OUTPUT-FOLDER [OPTION...]" >&2
    exit 2
fi
if ((${SLURM_ARRAY_TASK_STEP:-1} != 1)); then
    echo "an array with a step would leave shards undone" >&2
    exit 2
fi
shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN + 1))
shards=$((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1))
exec "${DESPECKLE:-despeckle}" process "$1" -o "$2" --shard "$shard/$shards" --json "${@:3}"
