#!/usr/bin/env bash
# Cross-compile for Windows with zig, and run the tests under Wine.
# Usage: PYTHON_ROOT [pytest's arguments]. `make test-windows` makes that folder.
set -euo pipefail
root=$(realpath "$1")
shift
packages=$root/Lib/site-packages
# Wine's own C library lacks functions that NumPy needs. conda-forge's Python comes with Microsoft's.
export WINEPREFIX=$root/wine WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b

if [ ! -f "$root/build/build.ninja" ]; then
  rm -f "$root/DLLs/_wmi.pyd"  # which Wine cannot serve, and Python can do without
  ln -sfn include "$root/Include"  # as Python spells it
  wine winecfg -v win10
  # For meson, which asks it for paths.
  cat > "$root/python-for-meson" <<END
#!/bin/sh
wine "$root/python.exe" "\$@" </dev/null | sed -E 's/[Zz]://g; s/\\\\+/\//g'
END
  chmod +x "$root/python-for-meson"
  cat > "$root/cross.ini" <<END
[binaries]
c = ['python-zig', 'cc', '-target', 'x86_64-windows-gnu']
ar = ['python-zig', 'ar']
python = '$root/python-for-meson'
[host_machine]
system = 'windows'
cpu_family = 'x86_64'
cpu = 'x86_64'
endian = 'little'
END
  meson setup "$root/build" --cross-file "$root/cross.ini" -Dwerror=true -Db_ndebug=true \
    -Dpython.bytecompile=-1 \
    -Dpython.platlibdir="$packages" -Dpython.purelibdir="$packages"
fi
meson install -C "$root/build" --quiet
# Wine cannot hand Python every kind of file as a standard stream, but it can a pipe.
wine "$root/python.exe" -P -m pytest "$@" </dev/null 2>&1 | cat
