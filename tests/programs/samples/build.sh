#!/bin/sh
# Each step changes a header, and has make build a program again.
# shellcheck source=tests/programs/samples/steps.sh
. ./steps.sh
for part in first second; do
  printf '#include "step.h"\nint %s(void) { return STEP * sizeof "%s"; }\n' $part $part >$part.c
done
cat >main.c <<'END'
#include <stdio.h>
int first(void), second(void);
int main(void) { printf("%d\n", first() + second()); }
END
while next_step; do
  echo "#define STEP $step" >step.h
  make -s -j2 -f parts.mk
  ./main
done
