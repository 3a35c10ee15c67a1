#!/usr/bin/env bash
# check.sh [wheel|git|conda ...]: installs the last commit in those ways, each into a new environment
# outside the checkout, and predicts a described model with the command and with the package.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
checkout=$(git -C "$here" rev-parse --show-toplevel)
commit=$(git -C "$here" rev-parse HEAD)
python=${WAVECAST_PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export WAVECAST_DB=$work/store.db PIP_DISABLE_PIP_VERSION_CHECK=1 TMPDIR=$work

# Packaging is on trial, not speed. The system's libraries are hidden, as on a machine without them.
export CMAKE_ARGS='-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DCMAKE_IGNORE_PREFIX_PATH=/usr;/'

clone() {
  git clone --quiet "$checkout" clone
  git -C clone checkout --quiet "$commit"
}

# predict_with ENVIRONMENT: an installation must not lean on its build.
predict_with() {
  rm -rf clone builder
  "$1/bin/python" "$here/predict.py"
  echo "The $1 installation predicts a described model."
}

check_wheel() {
  clone
  "$python" -m venv builder
  builder/bin/pip install --quiet abi3audit auditwheel patchelf
  builder/bin/pip wheel --quiet --wheel-dir built ./clone
  PATH=$work/builder/bin:$PATH auditwheel repair --wheel-dir audited built/*.whl
  if compgen -G 'audited/*-abi3-*' >/dev/null; then
    builder/bin/abi3audit --strict --summary audited/*.whl
  else
    echo "The stable ABI needs Python 3.12 or later. Name one in \$WAVECAST_PYTHON."
  fi
  "$python" -m venv wheel
  wheel/bin/pip install --quiet --no-index audited/*.whl
  predict_with wheel
  mkdir -p "$checkout/build/checked"
  cp -v audited/*.whl "$checkout/build/checked"
}

check_git() {
  python3 -m venv git
  git/bin/pip install --quiet "git+file://$checkout@$commit"
  predict_with git
}

check_conda() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    { echo "Skipped environment.yml: there is no conda." && return; }
  clone
  "$conda" env create --quiet --yes --prefix "$work/conda" --file clone/environment.yml
  "$conda" run --prefix "$work/conda" python -m pip install --quiet ./clone
  predict_with conda
}

(($#)) || set -- wheel git conda
for way in "$@"; do "check_$way"; done
