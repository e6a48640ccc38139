#!/bin/sh
# logistic.sh RATE STARTS RESULT: where the logistic map has taken each starting value after 100,000 steps.
awk -v rate="$1" '{
  x = $1
  for (step = 0; step < 100000; step++) x = rate * x * (1 - x)
  printf "%s%.4f", (NR > 1 ? " " : ""), x
} END { print "" }' "$2" >"$3"
