# shellcheck shell=bash
# What the checks of an installed Gleaner share. They use the commands in the PATH, and the present folder.
set -euo pipefail
shopt -s inherit_errexit

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# same WHAT GOT WANTED
same() { [[ $2 == "$3" ]] || fail "$1 is \"$2\", not \"$3\""; }

# has WHAT TEXT PART
has() { [[ $2 == *"$3"* ]] || fail "$1 lacks \"$3\": $2"; }

# await WHAT COMMAND...
await() {
  local deadline=$((SECONDS + ${PATIENCE:-120}))
  until "${@:2}"; do
    if ((SECONDS > deadline)); then
      tail -n 30 ./*.log "$(gleaner config_val LOG)"/*.log >&2 || true
      fail "gave up waiting for $1"
    fi
    sleep 0.2
  done
}

# logged LOG CODE COUNT
logged() { (($(grep -c "^$2 " "$1") >= $3)); }

run_vanilla_job() {
  echo "sent along" >input
  condor_submit -terse - <<'SUBMIT'
executable            = /usr/bin/tac
transfer_executable   = false
arguments             = input
transfer_input_files  = input
should_transfer_files = YES
output                = vanilla.out
log                   = vanilla.log
queue
SUBMIT
  await "the vanilla job" logged vanilla.log 005 1
  same "the vanilla job's output" "$(cat vanilla.out)" "sent along"
}

fetch_dashboard() {
  gleaner web -port 0 >web.out &
  local server=$! port
  await "the web server" grep -q '#code=' web.out
  port=$(sed -n 's|.*:\([0-9]*\)/#code=.*|\1|p' web.out)
  {
    printf 'GET /dashboard.js HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3
    has "the answer for the dashboard" "$(sed -n 1p <&3)" "200 OK"
  } 3<>"/dev/tcp/127.0.0.1/$port"
  kill "$server"
  wait "$server"
}

# It draws a number, and keeps it in memory until finish_standard_job.
start_standard_job() {
  cat >waiter <<'JOB'
#!/bin/bash
number=$SRANDOM
echo "began $number"
until [[ -s go ]]; do sleep 0.2; done
echo "ended $number"
JOB
  chmod +x waiter
  printf '%s\n' 'universe = standard' 'executable = waiter' 'output = standard.out' 'log = standard.log' queue |
    condor_submit -terse -
  await "the standard job to begin" grep -qs began standard.out
  read -r _ drawn <standard.out
}

finish_standard_job() {
  echo go >go
  await "the standard job to end" logged standard.log 005 1
  same "the standard job's output" "$(cat standard.out)" "began $drawn"$'\n'"ended $drawn"
}
