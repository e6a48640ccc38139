#!/bin/sh
# One xz, on two threads, compresses what all the steps write.
# shellcheck source=tests/programs/samples/steps.sh
. ./steps.sh
exec 3>&1
while next_step; do
  seq $((step * 1000)) 7 $((step * 1000 + 100000))
  echo "$step" >&3
done | xz -T2 -1 --block-size=200KiB >numbers.xz
xz --test numbers.xz
