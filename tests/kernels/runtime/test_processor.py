"""The choice of SIMD level, on a system that is simulated."""

import subprocess

import pytest
from support import ROOT

from erased._kernels.runtime import machine

# A CPU with every feature, under a system that so far saves only AVX's registers, as macOS does.
PROGRAM = """
#include <cpuid.h>
#include <xmmintrin.h>
#define __get_cpuid(leaf, a, b, c, d) (*(a) = *(b) = *(c) = *(d) = ~0u)
#define __get_cpuid_count(leaf, part, a, b, c, d) __get_cpuid(leaf, a, b, c, d)
#define __asm__(...) saved = 0x07
#include "processor.h"
int main(void) { return 10 * simd_rank(0) + simd_rank(1); }
"""


@pytest.mark.linux
@pytest.mark.native
@pytest.mark.skipif(not machine.best_rank(), reason="is for x86-64")
def test_avx512_counts_where_it_is_saved_on_demand(tmp_path):
    headers, program = ROOT / "erased/_kernels/runtime", tmp_path / "rank"
    command = ["cc", "-xc", "-", f"-I{headers}", "-o", program]
    subprocess.run(command, input=PROGRAM, text=True, check=True)
    assert subprocess.run(program, check=False).returncode == 12
