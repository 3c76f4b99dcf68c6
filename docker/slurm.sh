#!/usr/bin/env bash
# One fit on several nodes, with a task for each GPU:
#   sbatch --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 docker/slurm.sh fit --config ...
# A sweep, shared among the tasks of an array:
#   sbatch --array=1-8 --gpus=1 docker/slurm.sh sweep --config ...
#SBATCH --job-name=audioanom
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@90
set -euo pipefail

# To run in a container: AUDIOANOM="apptainer run --nv audioanom.sif"
read -ra audioanom <<<"${AUDIOANOM:-audioanom}"
command=${1:?give fit or sweep, and its arguments}
# One task of an array has the array's own SLURM_JOB_ID, which stands for all of its tasks.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
if [[ $command == fit ]]; then
    arguments=("output_dir=outputs/slurm-$job" "${@:2}" --resume)
else
    arguments=("output_dir=outputs/slurm-${job%_*}" "${@:2}")
fi

# Pre-emption sends SIGTERM and requeues by itself; the time limit does neither in time.
out_of_time=
trap 'out_of_time=1; scancel --signal=TERM "$job.0"' USR1
trap : TERM # outlive the tasks while they save

srun --kill-on-bad-exit "${audioanom[@]}" "$command" "${arguments[@]}" &
step=$!
status=0
wait "$step" || status=$?
while kill -0 "$step" 2>/dev/null; do # a signal ends `wait` early
    status=0
    wait "$step" || status=$?
done

if [[ $out_of_time && $status != 0 ]]; then
    scontrol requeue "$job"
fi
exit "$status"
