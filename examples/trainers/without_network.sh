#!/bin/sh
# Runs a command that starts Ray, on Linux, in a network namespace that has nothing but loopback.
set -eu
export GRIDFOLK_CACHE_DIR="${GRIDFOLK_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/gridfolk/kernels}"
HOME=$(mktemp -d)
trap 'rm -rf "$HOME"' EXIT
echo '{}' > "$HOME/ray_bootstrap_config.yaml"
export HOME RAY_TMPDIR="$HOME" RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_UV_RUN_RUNTIME_ENV=0
PATH="$PATH:/usr/sbin:/sbin" unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
