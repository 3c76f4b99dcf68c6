#!/bin/sh
# Fills in only what is missing. An ENV line would override the host's values under Apptainer,
# where the image is read-only and /tmp is shared with other users.
set -eu

# Docker can run as a user id that the image does not know, which has no name and no home.
export USER="${USER:-audioanom}"
if [ ! -w "${HOME:-}" ]; then
    HOME=$(mktemp -d)
    export HOME
fi
# In Docker the home is lost with the container, and the working folder is a volume.
if [ "$PWD" = "${AUDIOANOM_WORKDIR:-}" ] && mkdir -p outputs 2>/dev/null && [ -w outputs ]; then
    export XDG_CACHE_HOME="${XDG_CACHE_HOME:-$PWD/outputs/.cache}"
fi
exec audioanom "$@"
