#!/bin/bash
# Everyday tools in one long pipeline, with here-documents, process substitution and temporary files.
# shellcheck source=tests/programs/samples/steps.sh
. ./steps.sh
scratch=$(mktemp -d /var/tmp/sample.XXXXXX)
mkdir -p tree
while next_step; do
  seq "$step" $((step + 3000)) | sort -r -S 16K -T "$scratch" >"tree/$((step % 3))"
  paste <(tar -cz --sort=name --mtime=@0 --owner=0 --group=0 tree | tar -xzO | cksum) - <<END
step $step of $(id -un) on $(cat /sys/devices/system/cpu/possible)
END
done | perl -pe '$| = 1; $total += length; s/$/ $total/' | tee copy
rmdir "$scratch"
