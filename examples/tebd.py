"""A quench in a Heisenberg chain, by TEBD on a matrix product state. Usage: [SITES].

The bonds grow as entanglement spreads, and truncation leaves each at its own size. So the
contractions keep meeting new shapes. They run on er.ops and on NumPy, whose SVD serves both.
"""

import sys
import time

import numpy as np

import erased as er

STEPS, TIME_STEP, MAX_BOND, CUTOFF = 60, 0.05, 96, 1e-7
PAULI = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def gate():
    """One time step on two neighbours, with axes (out, out, in, in)."""
    energies, vectors = np.linalg.eigh(sum(np.kron(x, x) for x in PAULI) / 4)
    return ((vectors * np.exp(-1j * TIME_STEP * energies)) @ vectors.conj().T).reshape(2, 2, 2, 2)


def evolve(library, sites):
    """From alternating spins. Gives the magnetisations, the bonds, and the contractions' seconds.

    Each tensor has axes (left, spin, right), and `weights[n]` has the Schmidt values to its left.
    """
    state = [np.eye(2, dtype=complex)[n % 2].reshape(1, 2, 1) for n in range(sites)]
    weights, step, seconds = [np.ones(1)] * sites, gate(), 0.0
    for n in [*range(0, sites - 1, 2), *range(1, sites - 1, 2)] * STEPS:
        seconds -= time.perf_counter()
        pair = library.tensordot(state[n], state[n + 1], 1)
        pair = library.einsum("stuv,auvb->astb", step, pair)
        weighed = library.multiply(pair, weights[n][:, None, None, None])
        seconds += time.perf_counter()
        _, values, right = np.linalg.svd(weighed.reshape(2 * len(pair), -1), full_matrices=False)
        bond = min(MAX_BOND, np.count_nonzero(values > CUTOFF))
        weights[n + 1], state[n + 1] = values[:bond], right[:bond].reshape(bond, 2, -1)
        seconds -= time.perf_counter()
        state[n] = library.tensordot(pair, library.conj(state[n + 1]), ((2, 3), (1, 2)))
        seconds += time.perf_counter()
    spins = [(w**2 @ (abs(x) ** 2).sum(2)) @ [1, -1] for w, x in zip(weights, state, strict=True)]
    return spins, [len(w) for w in weights[1:]], seconds


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 32
    (spins, bonds, ours), (expected, _, numpys) = (evolve(x, count) for x in (er.ops, np))
    np.testing.assert_allclose(spins, expected, atol=1e-6)
    print("bonds:", *bonds)
    print(f"contractions: NumPy {numpys:.3f} s, erased {ours:.3f} s; the magnetisations match")
