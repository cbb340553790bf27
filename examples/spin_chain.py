"""A transverse-field Ising chain's ground state, as a matrix product state. Usage: [SITES].

Two-site DMRG finds it, with every contraction in er.ops.einsum. Exact diagonalisation checks it.
"""

import functools
import sys

import numpy as np

from erased.ops import einsum

FIELD, BOND, SWEEPS, KRYLOV = 1.0, 16, 3, 12
ONE, X, Z = np.eye(2), np.array([[0.0, 1], [1, 0]]), np.diag([1.0, -1])
# H = -sum Z Z - FIELD sum X, as one tensor for each site: (left, right, out, in).
OPERATOR = np.array([[ONE, 0 * ONE, 0 * ONE], [Z, 0 * ONE, 0 * ONE], [-FIELD * X, -Z, ONE]])


def lowest(apply, start):
    """The least eigenvalue and its vector, within a Krylov space."""
    basis, images = [start / np.linalg.norm(start)], []
    for _ in range(KRYLOV):
        images.append(apply(basis[-1]))
        rest = images[-1]
        for _ in range(2):  # once leaves too much rounding
            rest = rest - einsum("nastb,ncuvd,cuvd->astb", basis, basis, rest)
        if np.linalg.norm(rest) < 1e-10:
            break
        basis.append(rest / np.linalg.norm(rest))
    basis = np.array(basis[: len(images)])
    energies, vectors = np.linalg.eigh(einsum("mastb,nastb->mn", basis, images))
    return energies[0], einsum("n,nastb->astb", vectors[:, 0], basis)


def ground_energy(sites):
    """`lefts[n]` is the Hamiltonian of all before site n, and `rights[n]` that from it on."""
    state = [np.array([0.6, 0.8]).reshape(1, 2, 1) for _ in range(sites)]
    lefts, rights = {0: np.eye(3)[2].reshape(1, 3, 1)}, {sites: np.eye(3)[0].reshape(1, 3, 1)}

    def grow_right(n):
        rights[n] = einsum("bvd,asb,wvst,ctd->awc", rights[n + 1], state[n], OPERATOR, state[n])

    for n in reversed(range(sites)):
        grow_right(n)
    sweep = [(n, True) for n in range(sites - 1)] + [(n, False) for n in reversed(range(sites - 1))]
    for n, rightward in sweep * SWEEPS:
        around = lefts[n], OPERATOR, OPERATOR, rights[n + 2]
        apply = functools.partial(einsum, "awc,wxsu,xytv,byd,cuvd->astb", *around)
        energy, pair = lowest(apply, einsum("asb,btc->astc", state[n], state[n + 1]))
        u, weights, v = np.linalg.svd(pair.reshape(2 * len(pair), -1), full_matrices=False)
        u, weights, v = u[:, :BOND], weights[:BOND], v[:BOND]
        u, v = (u, weights[:, None] * v) if rightward else (u * weights, v)
        state[n], state[n + 1] = u.reshape(-1, 2, len(weights)), v.reshape(len(weights), 2, -1)
        if rightward:
            lefts[n + 1] = einsum("awc,asb,wvst,ctd->bvd", lefts[n], state[n], OPERATOR, state[n])
        else:
            grow_right(n + 1)
    return energy


def exact_energy(sites):
    """From the whole matrix, which has 2 ** sites rows."""

    def placed(matrix, n):
        return np.kron(np.kron(np.eye(2**n), matrix), np.eye(2 ** (sites - n) // len(matrix)))

    bonds = sum(placed(np.kron(Z, Z), n) for n in range(sites - 1))
    return np.linalg.eigvalsh(-bonds - FIELD * sum(placed(X, n) for n in range(sites)))[0]


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10
    found, exact = ground_energy(count), exact_energy(count)
    print(f"{count} sites: energy {found:.10f}, and exactly {exact:.10f}")
    np.testing.assert_allclose(found, exact, rtol=1e-8)
