#!/bin/sh
# Works in folders that have been deleted, and talks through named pipes.
# shellcheck source=tests/programs/samples/steps.sh
. ./steps.sh
home=$PWD
scratch=$(mktemp -d)
mkfifo "$scratch/pipe" pipe
(mkdir "$scratch/gone" && cd "$scratch/gone" && rmdir "$PWD" && mkdir "$PWD" && exec cat <"$scratch/pipe" >"$home/pipe") &
cat pipe &
mkdir -p gone/deeper
cd gone/deeper
rm -r "$home/gone"
while next_step; do
  seq "$step" 2000 | cksum
done >"$scratch/pipe"
wait
rm "$scratch/pipe" "$home/pipe"
rmdir "$scratch/gone" "$scratch"
