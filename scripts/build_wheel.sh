#!/usr/bin/env bash
# Writes the source archive, and a wheel with the libraries that it needs, to the folder that is the argument.
set -euo pipefail
out=$(realpath -m "$1")
cd "$(dirname "$0")/.."
export PATH=$PWD/build/venv/bin:$PATH
plain=$(mktemp -d)
trap 'rm -r "$plain"' EXIT

python -m build --no-isolation --sdist --outdir "$out"
# ccache has the objects of `build` if the folder is as deep, and the compiler and its flags are the same.
CXX=${CXX:-c++} python -m build --no-isolation --wheel --outdir "$plain" -Cbuild-dir=build-wheel \
  -Ccmake.define.CMAKE_CXX_COMPILER_LAUNCHER=ccache -Ccmake.define.INGOT_WERROR=ON -Ccmake.define.INGOT_WHEEL_LICENCES=ON
auditwheel repair --wheel-dir "$out" "$plain"/*.whl
