"""A quantum Fourier transform, gate by gate, checked against np.fft. Usage: [QUBITS]."""

import sys
import time

import numpy as np

import erased as er

HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)


def fourier(state):
    """The state has an axis for each qubit. Fused, the phases of one target are one pass."""
    qubits = list(range(state.ndim))
    for target in qubits:
        after = [len(qubits) if qubit == target else qubit for qubit in qubits]
        state = np.einsum(HADAMARD, [len(qubits), target], state, qubits, after)
        for control in qubits[target + 1 :]:
            phase = np.array([[1, 1], [1, np.exp(1j * np.pi / 2 ** (control - target))]])
            state = np.einsum(state, qubits, phase, [target, control], qubits)
    return state.transpose().reshape(-1)


def timed(function, state):
    """The result, and the seconds that it took."""
    start = time.perf_counter()
    return function(state), time.perf_counter() - start


if __name__ == "__main__":
    qubits = int(sys.argv[1]) if sys.argv[1:] else 22
    rng = np.random.default_rng(0)
    start = (rng.normal(size=2**qubits) + 1j * rng.normal(size=2**qubits)).reshape((2,) * qubits)
    expected, fused = np.fft.ifft(start.ravel(), norm="ortho"), er.fuse(fourier)
    for name, function in [("NumPy", fourier), ("erased, first call", fused), ("erased", fused)]:
        result, seconds = timed(function, start)
        np.testing.assert_allclose(result, expected, atol=1e-10)
        print(f"{name:20}{seconds:8.3f} s")
