"""Runs other libraries' own tests with every test function fused, under `ERASED_FUSE=check`.

    python tools/fuse_libraries.py [pytest's arguments]

A test that fails is run again plain. It counts against erased if it then passes, unless it waits
for a floating-point warning, or `fuse_libraries.txt` has traced it to rounding. This file is also
the pytest plugin that does the fusing.
"""

import collections
import fnmatch
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

SUITES = """
scipy.signal scipy.ndimage scipy.stats.tests.test_stats scipy.stats.tests.test_morestats
sklearn.preprocessing numpy.lib xarray.tests.test_dataarray pandas.tests.frame.test_arithmetic
pandas.tests.frame.test_reductions pandas.tests.series.test_arithmetic
""".split()
LEAST_OPS_FOR_A_TEST = 10  # on average; with fewer, the run proves little
UNPRINTED = re.compile(r"DID NOT WARN.*(RuntimeWarning|'Warning')|No warning raised", re.DOTALL)
HERE = Path(__file__).resolve()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fuse the test function, and count the ops that it puts off."""
    import erased as er
    from erased._kernels.fusing.ledger import ops_put_off

    before, plain = ops_put_off(), getattr(item, "obj", None)
    if plain is not None and os.environ["ERASED_FUSE"] == "check":
        item.obj = er.fuse(plain)
    try:
        return (yield)
    finally:
        item.user_properties.append(("ops", ops_put_off() - before))


def pytest_warning_recorded(warning_message, nodeid):
    """Note a test that ran plain for want of its source."""
    if (
        warning_message.category.__name__ == "FuseWarning"
        and "PYTEST_XDIST_WORKER" not in os.environ
    ):
        with open(os.environ["FUSE_LOG"], "a") as log:
            print(json.dumps([f"{nodeid} source", "had no source", 0, ""]), file=log)


def pytest_collection_modifyitems(items):
    """Keep only the tests that are to run again, if there is a list of those."""
    if path := os.environ.get("FUSE_ONLY"):
        wanted = set(json.loads(Path(path).read_text()))
        items[:] = [item for item in items if item.nodeid in wanted]


def pytest_runtest_logreport(report):
    """Write one line for each test, from the process that gathers the reports."""
    if (report.when == "call" or report.failed) and "PYTEST_XDIST_WORKER" not in os.environ:
        ops = dict(report.user_properties).get("ops", 0)
        with open(os.environ["FUSE_LOG"], "a") as log:
            print(json.dumps([report.nodeid, report.outcome, ops, report.longreprtext]), file=log)


def run(arguments, folder, mode, **more):
    """Return each test's outcome, ops and report."""
    log = folder / f"{mode}.log"
    environment = {
        "ERASED_FUSE": mode,
        "FUSE_LOG": str(log),
        "PYTHONPATH": str(HERE.parent),
        **more,
    }
    options = ["-q", "-p", HERE.stem, "-p", "no:cacheprovider", "--tb=short", "--no-summary"]
    root = f"--rootdir={Path(pytest.__file__).parents[1]}"
    command = [sys.executable, "-m", "pytest", *options, root, *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | environment, check=False)
    return {name: rest for name, *rest in map(json.loads, log.read_text().splitlines())}


def main():
    """Print the counts, and return whether all is well."""
    arguments = sys.argv[1:] or ["-n", "auto", "-m", "not slow and not xslow", "--pyargs", *SUITES]
    lines = HERE.with_suffix(".txt").read_text().splitlines()
    rounding = [line.split()[0] for line in lines if line and not line.startswith("#")]
    with tempfile.TemporaryDirectory() as name:
        fused = run(arguments, Path(name), "check")
        failed = [test for test, (outcome, _, _) in fused.items() if outcome == "failed"]
        (only := Path(name, "failed.json")).write_text(json.dumps(failed))
        plain = run(arguments, Path(name), "off", FUSE_ONLY=str(only)) if failed else {}
    tally = collections.Counter(
        [outcome for outcome, _, _ in fused.values() if outcome != "failed"]
    )
    for test in failed:
        report = fused[test][2]
        if plain.get(test, ["passed"])[0] == "failed":
            tally["fail plain too"] += 1
        elif UNPRINTED.search(report):
            tally["wait for an unprinted warning"] += 1
        elif any(fnmatch.fnmatch(test, f"*{x}") or f"{x}[" in test for x in rounding):
            tally["differ by rounding"] += 1
        else:
            tally["WRONG"] += 1
            print(f"\nWRONG {test}\n{report}")
    ops = sum([count for _, count, _ in fused.values()])
    print(
        f"\n{dict(tally)}\n{ops} ops were put off, in {sum(x[1] > 0 for x in fused.values())} tests"
    )
    return not tally["WRONG"] and ops >= LEAST_OPS_FOR_A_TEST * max(tally["passed"], 1)


if __name__ == "__main__":
    sys.exit(not main())
