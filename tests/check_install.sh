#!/usr/bin/env bash
# Installs from a wheel, then from a git URL (the last commit), each into a new environment
# outside the checkout, and uses the commands there.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -rf "$work"' EXIT
export XDG_CACHE_HOME=$work/cache
quick=(trainer.max_epochs=1 trainer.limit_train_batches=5 trainer.enable_progress_bar=false)

"${PYTHON:-python3}" -m pip wheel --quiet --no-deps --wheel-dir "$work" "$repository"
for source in "$work"/audioanom-*.whl "git+file://$repository"; do
    mkdir "$work/try" && cd "$work/try"
    "${PYTHON:-python3}" -m venv venv
    venv/bin/pip install --quiet --no-compile "$source"
    venv/bin/audioanom fit --config wavenet_beach output_dir=detector audio.sample_rate=8000 "${quick[@]}"
    venv/bin/audioanom fit --config tcan_timit output_dir=classifier "${quick[@]}"
    clips=(classifier/examples/*.wav)
    venv/bin/audioanom detect detector "${clips[0]}" --threshold 0 --report report.html | grep examples
    grep -q '<audio' report.html
    venv/bin/audioanom classify --model classifier "${clips[0]}" | grep examples
    venv/bin/audioanom classify "${clips[0]}" --report faults.html | grep examples
    venv/bin/audioanom ui --port "${PORT:-5099}" &
    curl --silent --fail --retry 60 --retry-delay 1 --retry-connrefused "http://127.0.0.1:${PORT:-5099}/health"
    kill $! && { wait $! || true; }
    echo " - works from $source"
    cd "$work" && rm -rf try
done
