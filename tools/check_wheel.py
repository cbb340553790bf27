"""Check a wheel's contents, then install it in a new environment and run the tour. Usage: WHEEL."""

import shutil
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

MAX_BYTES = 10_000_000
NEEDED = {"include/erased.h", "__init__.pxd", "py.typed", "_kernels/python/plan.pyi"}

wheel = Path(sys.argv[1]).resolve()
names = {name.removeprefix("erased/") for name in zipfile.ZipFile(wheel).namelist()}
print(f"{wheel.name}: {wheel.stat().st_size:,} bytes")
if NEEDED - names or wheel.stat().st_size > MAX_BYTES:
    sys.exit(f"the wheel lacks {NEEDED - names}, or is over {MAX_BYTES:,} bytes")
with tempfile.TemporaryDirectory() as folder:
    venv.create(folder, with_pip=True)
    shutil.copy(Path(__file__).parents[1] / "examples/tour.py", folder)
    for arguments in (["-m", "pip", "install", "-q", str(wheel)], ["tour.py"]):
        subprocess.run([f"{folder}/bin/python", *arguments], cwd=folder, check=True)
