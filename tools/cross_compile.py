"""Compile each C file of a finished build for another system. Usage: BUILD ZIG_TARGET PYTHON_ROOT.

PYTHON_ROOT holds that system's Python and NumPy, of which only the headers are used.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

build, target, root = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]).resolve()
HEADERS = [next(root.rglob("Python.h")).parent, next(root.rglob("_numpyconfig.h")).parents[1]]
KEPT = "-D", "-std", "-Wall", "-Wno-", "-march", "-fno-math", "-fno-strict", "-fwrapv", "-ffp"


def compile_one(entry):
    """Its errors."""
    words = shlex.split(entry["command"].replace("-march=x86-64-", "-march=x86_64_"))
    flags = [x for x in words if x.startswith(KEPT) or (x.startswith("-I") and "erased" in x)]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-O1", "-Werror"]
        command += [*flags, *[f"-isystem{x}" for x in HEADERS], "-Wno-bitwise-instead-of-logical"]
        command += ["-c", entry["file"], "-o", f"{folder}/object.o"]
        done = subprocess.run(command, cwd=build, capture_output=True, text=True)
    return done.returncode and f"{entry['output']}:\n{done.stderr}"


entries = json.loads((build / "compile_commands.json").read_text())
entries = [x for x in entries if target.startswith("x86_64") or "-march" not in x["command"]]
with ThreadPoolExecutor(os.cpu_count()) as pool:
    errors = list(filter(None, pool.map(compile_one, entries)))
print(f"{target}: {len(entries) - len(errors)} of {len(entries)} files compiled")
sys.exit("\n".join(errors) or 0)
