#!/bin/sh
# plan.sh LIMIT: the numbers from 2 to LIMIT, as two ranges.
echo 2 $(($1 / 2))
echo $(($1 / 2 + 1)) "$1"
