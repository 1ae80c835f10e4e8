#!/bin/bash
# Despeckles an archive as a Slurm job array. Each task takes one shard:
#
#   sbatch --array=1-16 archive.sbatch /data/scans /data/clean --preset smooth
#
# Add --gpus-per-task=1 for GPUs. Both folders must be on a disk that every node sees. A task that
# is requeued, like an array that is submitted again, does only what is missing. To run only
# some of the shards, say how many there are:
#
#   DESPECKLE_SHARDS=16 sbatch --array=3,7 archive.sbatch /data/scans /data/clean --preset smooth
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
span=$((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1))
if [[ -n ${DESPECKLE_SHARDS:-} ]]; then
    shard=$SLURM_ARRAY_TASK_ID shards=$DESPECKLE_SHARDS
elif ((${SLURM_ARRAY_TASK_COUNT:-$span} == span && ${SLURM_ARRAY_TASK_STEP:-1} == 1)); then
    shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN + 1)) shards=$span
else
    echo "an array with gaps does not say how many shards there are; set DESPECKLE_SHARDS" >&2
    exit 2
fi
exec "${DESPECKLE:-despeckle}" process "$1" -o "$2" --shard "$shard/$shards" --json "${@:3}"
