#!/bin/sh
# usage: two_ranks.sh EXAMPLE COMMAND
# Two ranks together must find the digest that the command finds for the whole tensor.
set -eu
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
unset DEVBUF_SEED
export DEVBUF_DEVICE=cpu OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

"$2" gen --shape 1001,768 --fill normal:0,1 --seed 7 -o "$scratch/x.npy"
"$2" convert "$scratch/x.npy" --dtype bf16 -o "$scratch/y.safetensors"
whole=$("$2" digest "$scratch/y.safetensors")
# Open MPI does not free its own memory.
sharded=$(ASAN_OPTIONS=detect_leaks=0 mpiexec --oversubscribe --mca btl self,vader -n 2 "$1")
echo "$sharded"
test "$sharded" = "${whole%% *} pass, 768768 elements"
