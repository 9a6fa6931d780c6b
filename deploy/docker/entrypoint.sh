#!/bin/sh
# numba reads a cache only from a folder that it can also write, so the one in the image is copied to such a folder.
set -eu
mkdir -p "$NUMBA_CACHE_DIR"
cp -R "$(dirname "$0")/numba/." "$NUMBA_CACHE_DIR"
exec "$@"
