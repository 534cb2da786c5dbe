#!/bin/sh
# Runs a command in a network namespace that has only loopback, where the system allows one.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if ! unshare --map-root-user --net ip link set lo up; then
    echo "No network namespace could be made, so this runs on the machine's own network" >&2
    exec "$@"
fi
exec unshare --map-root-user --net \
    sh -c 'ip link set lo up && LOOPBACK_ONLY=1 exec "$@"' sh "$@"
