#!/bin/bash
# usage: ci.sh GOOGLETEST-PROGRAM DEVICE...
# Shares the program's tests out among the devices, and leaves the results in results/.
set -eu
program=$1
shift

shards=()
for device; do
  devbuf selftest --device "$device"
  shard=${#shards[@]}
  mkdir -p "results/$shard"
  DEVBUF_DEVICE=$device DEVBUF_DUMP_DIR=results/$shard \
    GTEST_TOTAL_SHARDS=$# GTEST_SHARD_INDEX=$shard \
    "$program" --gtest_output="xml:results/$shard/junit.xml" &
  shards+=($!)
done

status=0
for process in "${shards[@]}"; do wait "$process" || status=1; done
exit $status
