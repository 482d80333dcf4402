#!/usr/bin/env bash
# Installs gradvet outside the checkout, from a built wheel and then from a local git URL. Each
# install must check a function and run the suite. The git URL takes the last commit.
#
#   python/tests/installed.sh PYTHON     # an interpreter that has torch and maturin
set -euo pipefail
python=$(command -v "${1:-python3}")
[[ $python = /* ]] || python=$PWD/$python
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}

(cd "$checkout" && "$python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch/dist" .)
cd "$scratch"

for source in dist/gradvet-*abi3*.whl "git+file://$checkout"; do
    rm -rf venv
    "$python" -m venv venv
    venv/bin/pip install --quiet --no-deps "$source"
    # PyTorch is too large to install again, so it is borrowed.
    packages='import sysconfig; print(sysconfig.get_path("purelib"))'
    "$python" -c "$packages" > "$(venv/bin/python -c "$packages")/borrowed.pth"

    venv/bin/python - <<'PYTHON'
import pathlib, sys
import gradvet, torch

package = pathlib.Path(gradvet.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
gradvet.assert_gradients(torch.tanh, torch.randn(3), order=1)
assert not gradvet.check(lambda x: x * x.detach(), torch.randn(3), order=1).ok
PYTHON

    # PyTorch's second derivative of sinc is NaN at 0, so the suite must exit with 1.
    status=0
    venv/bin/gradvet suite torch --op sinc > suite.txt || status=$?
    [[ $status = 1 ]] && grep -q 'sinc .*second-order' suite.txt || { cat suite.txt; exit 1; }
    echo "ok: $source"
done
