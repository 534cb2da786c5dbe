#!/bin/sh
# run.sh BUILD SECONDS [FLAG...]: fuzzes the loader for that long, and beside it each other target
# in turn for a sixth of that. The flags are libFuzzer's. See README.md here.
set -eu
build=$1
seconds=$2
shift 2
flags=$*

# libFuzzer's own timeout goes by the wall clock. Its usual schedule and counters take most of the
# time in a program this large.
fuzz() {
    log=$build/$1.log
    if "$build/bin/fuzz_$1" -max_total_time="$2" -max_len=65536 -timeout=0 -entropic=0 \
        -use_counters=0 -reload=0 -mutate_depth=12 \
        -close_fd_mask="$3" -artifact_prefix="$build/$1-" $flags \
        "$build/corpus/$1" >"$log" 2>&1; then
        echo "$1: $(grep '^#[0-9]*.DONE' "$log")"
    else
        tail -n 100 "$log"
        # For a machine that keeps nothing but what was printed.
        echo "$1: $(grep -m1 -E '^(FAULT|SUMMARY)' "$log"). The input, in base64:"
        base64 -w0 "$(sed -n 's/.*Test unit written to //p' "$log")" && echo
        return 1
    fi
}

fuzz model "$seconds" 0 &
status=0
fuzz tensor $((seconds / 6 + 1)) 0 || status=1
# A small picture may rightly ask for gigabytes.
(export ASAN_OPTIONS=max_allocation_size_mb=64 && fuzz picture $((seconds / 6 + 1)) 0) || status=1
# The command prints why it refuses each input.
fuzz command $((seconds / 6 + 1)) 2 || status=1
wait $! || status=1
exit $status
