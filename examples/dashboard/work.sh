#!/bin/sh
# Usage: work.sh SECONDS
# Stands in for a computation: it takes that long and reports its progress, but uses no processor time.
for second in $(seq 5 5 "$1"); do
  sleep 5
  echo "$second of $1 seconds done"
done
