#!/bin/bash
# Test every node of an allocation. The arguments go to fabperf cluster, and the job ends with the
# verdict's status:
#
#     sbatch -N 256 cluster.sbatch site.ini -o site.html -o site.json
#
# Set FABPERF to the program's path if the nodes do not have it on PATH.

#SBATCH --job-name=fabperf
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --no-kill

flags=(
	--ntasks-per-node=1
	--whole --cpu-bind=none                 # a rank picks the core nearest its device
	--propagate=NONE                        # keep the node's own locked-memory limit
	--no-kill --kill-on-bad-exit=0 --wait=0 # outlive a dead node, or a dead rank
)
command=("${FABPERF:-fabperf}" cluster "$@")
if srun --mpi=list 2>&1 | grep -q pmix; then
	flags+=(--mpi=pmix)
else
	command+=(--rendezvous "$(hostname)") # rank 0 runs where this script does
fi

# srun would give a dead rank's status, and wait for a frozen one, so rank 0 leaves its own here.
verdict=$(mktemp) || exit 3
trap 'rm -f "$verdict"' EXIT
trap : TERM # at the time limit, stay until what was measured has been written

# shellcheck disable=SC2016 # each rank's shell expands these
srun "${flags[@]}" sh -c 'trap : TERM INT; "$@"; status=$?
	[ "$SLURM_PROCID" != 0 ] || echo $status >"$0"' "$verdict" "${command[@]}" &
step=$!

lingered=0
while kill -0 $step 2>/dev/null && ((lingered < 10)); do
	sleep 0.5
	[ -s "$verdict" ] && ((lingered++))
done
[ -s "$verdict" ] || exit 3
exit "$(cat "$verdict")"
