#!/usr/bin/env bash
# worker.sh FOLDER live|whole NUMBER: makes one of the runs that plan.lua laid out, and leaves its counts of passes,
# failures and skips in FOLDER/NUMBER.counts. With `whole`, its output appears in one piece when it has ended.
set -euo pipefail
folder=$1 mode=$2 run=$1/$3
read -ra wrapper <<<"${TYCHO_TEST_WRAPPER:-}"
mapfile -d '' arguments <"$run.arguments"
file=${arguments[-1]}

run_busted() {
  local status=0 passed=0 failed=0 skipped=0
  TYCHO_TEST_COUNTS=$run.reported "${wrapper[@]}" luajit scripts/lib/busted.lua "${arguments[@]}" || status=$?
  if [[ -s $run.reported ]]; then
    read -r passed failed skipped <"$run.reported"
    # A sanitizer or the wrapper can fail a process in which every spec passed.
    if ((status != 0 && failed == 0)); then
      echo "FAILED: $file: busted exited with status $status"
      failed=1
    fi
  else
    printf '\n%s\n' "FAILED: $file: busted stopped early, with status $status; -v names each spec as it starts"
    failed=1
  fi
  echo "$passed $failed $skipped" >"$run.counts"
}

if [[ $mode == live ]]; then
  run_busted
else
  run_busted &>"$run.log"
  flock "$folder" cat "$run.log"
  rm "$run.log"
fi
