#!/bin/bash
# usage: consumers.sh pkg-config|cmake|manual|wrap|dist BUILD
# Takes devbuf in one of the ways that another project can, outside the checkout, and runs the
# main job with it on DEVBUF_TEST_DEVICE, or else on the CPU.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$checkout"/docs/examples/{project/*,first_test.c,first_gtest.cpp} .
export DEVBUF_DEVICE=${DEVBUF_TEST_DEVICE:-cpu}
unset LD_LIBRARY_PATH

# These builds show that the sources are complete, and need neither speed nor GPU code.
quick=(buildtype=plain amd=disabled nvidia=disabled)

skip() {
  echo "$1"
  exit 77
}

# Leaves the tree in moved/, where it was never meant to be.
install_and_move() {
  meson install -C "$1" --no-rebuild --quiet --destdir "$scratch/staged"
  local command
  command=$(find staged -path '*/bin/devbuf')
  mv "${command%/bin/devbuf}" moved
  PATH=$scratch/moved/bin:$PATH
  PKG_CONFIG_PATH=$(find "$scratch/moved" -name pkgconfig)${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  export PKG_CONFIG_PATH
  devbuf devices | tee devices
  grep -q "^$DEVBUF_DEVICE" devices || [[ $DEVBUF_DEVICE == cpu ]] || skip "no such GPU"
}

through_pkg_config() {
  # shellcheck disable=SC2046 # The flags are separate words.
  cc first_test.c $(pkg-config --cflags --libs devbuf cmocka) \
    -Wl,-rpath,"$(pkg-config --variable=libdir devbuf)"
  ./a.out
}

clone() {
  [[ -e $checkout/.git ]] || skip "this is not a git checkout"
  git clone --quiet "$checkout" repository
}

case $1 in
pkg-config)
  install_and_move "$build"
  through_pkg_config
  ;;
cmake)
  install_and_move "$build"
  cmake -S . -B out -G Ninja -DCMAKE_PREFIX_PATH="$scratch/moved"
  cmake --build out
  ctest --test-dir out --output-on-failure --no-tests=error
  "$checkout/docs/examples/ci.sh" out/first_gtest "$DEVBUF_DEVICE" "$DEVBUF_DEVICE"
  grep -l '<testcase ' results/*/junit.xml
  if "$checkout/docs/examples/ci.sh" out/first_gtest amd:999; then exit 1; fi
  ;;
manual)
  install_and_move "$build"
  # The pages show what is printed with none of these set.
  unset DEVBUF_{SEED,TRIALS,DUMP,DUMP_DIR,GUARD_PAGES}
  cp "$checkout"/docs/examples/{tutorial/*,ci.sh} .
  if [[ $DEVBUF_DEVICE == cpu ]]; then
    "$checkout/test/package/transcripts.py" "$checkout/docs/command.md"
  else
    compiler=$("$checkout/device/toolchain" "$DEVBUF_DEVICE" compiler)
    [[ $compiler == */@(hipcc|nvcc) ]] || skip "the tutorial needs hipcc or nvcc"
    PATH=${compiler%/*}:$PATH
  fi
  "$checkout/test/package/transcripts.py" "$checkout/docs/tutorial.md"
  ;;
wrap)
  clone
  mkdir subprojects
  sed "s|^url = .*|url = file://$scratch/repository|" devbuf.wrap >subprojects/devbuf.wrap
  meson setup out --force-fallback-for=devbuf -Dbuildtype=plain -Ddevbuf:{amd,nvidia}=disabled
  meson test -C out --print-errorlogs
  ;;
dist)
  clone
  meson setup repository/build repository "${quick[@]/#/-D}" -Dtests=disabled
  meson dist -C repository/build --no-tests --formats gztar
  tar -xf repository/build/meson-dist/devbuf-*.tar.gz
  rm -rf repository
  meson setup out devbuf-*/ "${quick[@]/#/-D}" -Dtests=disabled
  ninja -C out
  install_and_move out
  through_pkg_config
  ;;
*) exit 2 ;;
esac
