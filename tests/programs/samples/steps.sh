# shellcheck shell=sh
# As steps.h, for scripts: `while next_step; do ...; done`.
set -eu
export LC_ALL=C
echo "token $(od -An -N8 -tx8 /dev/urandom)" >&2
step=0
limit_file=$PWD/limit

next_step() {
  read -r limit <"$limit_file"
  step=$((step + 1))
  [ "$step" -le "$limit" ]
}
