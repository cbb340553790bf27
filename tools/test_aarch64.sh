#!/usr/bin/env bash
# Cross-compile for aarch64, and run the tests under qemu. Arguments go to pytest.
# Needs Debian's mmdebstrap, qemu-user and gcc-aarch64-linux-gnu, and `make`'s build tools on PATH.
set -euo pipefail
# NEON only: on qemu's default CPU, NumPy's own products are very slow, and some are wrong.
export QEMU_CPU=neoverse-n1
work=$PWD/build-aarch64
root=$work/root
packages=$root/usr/lib/python3/dist-packages
python=$root/usr/bin/emulated-python

if [ ! -f "$work/build/build.ninja" ]; then
  rm -rf "$work" && mkdir "$work"
  mmdebstrap --quiet --variant=extract --architectures=arm64 \
    --include=python3,libpython3-dev,libstdc++6 bookworm "$root"
  # With -0, sys.executable is this script, so that tests can start other interpreters.
  printf '#!/bin/sh\nexec qemu-aarch64 -L %s -0 %s %s "$@"\n' \
    "$root" "$python" "$root/usr/bin/python3.11" > "$python"
  chmod +x "$python"
  pip install -q --target "$packages" --python-version 3.11 --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --group test numpy
  cat > "$work/cross.ini" <<END
[binaries]
c = 'aarch64-linux-gnu-gcc'
python = '$python'
[built-in options]
c_args = ['-idirafter', '$root/usr/include']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
  meson setup "$work/build" --cross-file "$work/cross.ini" -Dwerror=true \
    -Dpython.platlibdir="$packages" -Dpython.purelibdir="$packages"
fi
meson install -C "$work/build" --quiet
"$python" -P -m pytest "$@"
