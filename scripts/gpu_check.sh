#!/usr/bin/env bash
# Every check that needs a GPU, with a full-size Cascade R-CNN dry run. It is stopped after 7.5 minutes.
#   gpu_check.sh          in a python3 that has torch, mmcv, mmdet 3, mmseg 1 and cfglint[test]
#   gpu_check.sh WHEELS   in one that has only torch: installs cfglint and the wheels in a temporary folder
# scripts/gpu_wheels.sh gathers WHEELS. Nothing else may be using the GPU.
set -euo pipefail
wheels=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."

if [[ $wheels ]]; then
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    site=$scratch/site-packages
    export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH}
    install() { python3 -m pip install -q --no-index --no-deps --no-build-isolation --target "$site" "$@"; }
    install "$wheels"/*.whl
    mkdir "$scratch/source"
    cp -r cfglint rules pyproject.toml setup.py README.md "$scratch/source"
    install "$scratch/source" 2>&1 | { grep -v 'bin already exists' || true; }
fi

python3 -c '
import cfglint, mmcv.ops, mmdet, mmseg, torch
print("torch", torch.__version__, "mmcv", mmcv.__version__, "mmdet", mmdet.__version__, "mmseg", mmseg.__version__)
print(torch.cuda.device_count(), "x", torch.cuda.get_device_name(0))'

# Without the current folder on the module path, so that the installed cfglint is the one that is tested.
tests() {
    timeout $((450 - SECONDS)) python3 -c 'import sys; sys.path.remove(""); import pytest; sys.exit(pytest.main())' \
        -p no:cacheprovider -m gpu -rfEsP --tb=short --durations 5 tests/dryrun "$@"
}
status=0
tests -n 4 -k 'not alone' || status=$?
tests -k alone || status=$?
echo "took $SECONDS s"
exit $status
