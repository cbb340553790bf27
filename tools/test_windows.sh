#!/usr/bin/env bash
# Build with a Windows Python and compiler, and run the tests, all under Wine.
# Usage: PYTHON_ROOT [pytest's arguments]. `make test-windows` makes that folder.
set -euo pipefail
root=$(realpath "$1")
shift
# Wine's own C library lacks functions that NumPy needs. conda-forge's Python comes with Microsoft's.
export WINEPREFIX=$root/wine WINEDEBUG=-all WINEDLLOVERRIDES=ucrtbase=n,b
packages=Z:$root/Lib/site-packages
export WINEPATH="Z:$root;$packages/bin;$packages/ziglang"
export CC="zig cc -target x86_64-windows-gnu" AR="zig ar"

# Wine cannot hand Python every kind of file as a standard stream, but it can a pipe.
python() { wine "$root/python.exe" -P "$@" </dev/null 2>&1 | cat; }
[ -f "$root/build/build.ninja" ] ||
  python -m mesonbuild.mesonmain setup "Z:$root/build" -Dwerror=true -Db_ndebug=true
python -m mesonbuild.mesonmain install -C "Z:$root/build" --quiet
python -m pytest "$@"
