#!/bin/bash
# usage: install.sh PYTHON sdist|git|checkout [PIP-OPTION...]
# Installs the package with pip, and uses it outside the checkout with nothing else but NumPy and
# then pytest. An sdist is made into a wheel first.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
python=$1 way=$2
shift 2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset LD_LIBRARY_PATH PYTHONPATH
export DEVBUF_DEVICE=cpu

if ! [[ -e $checkout/.git ]] || ! "$python" -c 'import mesonpy, numpy, pip, pytest'; then
  echo "this needs a git checkout, and meson-python, NumPy, pip and pytest"
  exit 77
fi
PATH=$(dirname "$(realpath "$python")"):$PATH # for the Meson that goes with meson-python

# These builds show that the sources are complete, and need neither speed nor GPU code.
quick=(-Csetup-args=-D{buildtype=plain,amd=disabled,nvidia=disabled})
offline=(--no-index --no-deps --no-build-isolation --no-cache-dir)

case $way in
sdist)
  git clone --quiet "$checkout" repository
  (cd repository && "$python" -c 'import mesonpy
mesonpy.build_sdist("..", {"setup-args": ["-Damd=disabled", "-Dnvidia=disabled"]})')
  rm -rf repository
  "$python" -m pip wheel "${offline[@]}" "${quick[@]}" "$@" devbuf-*.tar.gz
  source=$(echo devbuf-*.whl)
  ;;
git) source=git+file://$checkout ;;
checkout) source=$checkout ;;
*) exit 2 ;;
esac
"$python" -m venv --system-site-packages --without-pip home
home/bin/python -m pip install "${offline[@]}" "${quick[@]}" "$@" "$source"

home/bin/devbuf devices | grep '^cpu'
home/bin/python - <<'END'
import importlib.resources, sys

import devbuf

assert devbuf.__file__.startswith(sys.prefix), devbuf.__file__
assert (importlib.resources.files("devbuf") / "py.typed").is_file()
devbuf.assert_close([2.0, 4.0], devbuf.ref.value([1.0, 2.0]) * 2)
assert not {"torch", "ml_dtypes", "pytest"} & set(sys.modules)
END

cat >test_plugin.py <<'END'
import numpy

def test_the_fixture_is_found(case):
    x, y = case.input(100, "f32"), case.output(100, "f32")
    y.want(2 * x)
    for _ in case.trials():
        y.take(2 * numpy.asarray(x))
END
home/bin/python -m pytest --devbuf-trials=2
