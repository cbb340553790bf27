"""Drops fall into a shallow pond with an island: the shallow-water equations, in plain NumPy.

Runs the simulation as it is and under `er.fuse`, prints both times, and draws the water's height.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np

import erased as er

GRAVITY, DRAG, DROP_EVERY = 9.81, 0.002, 60
SHADES = np.array(list(" .:-=+*%@"))


@dataclass
class Pond:
    """Heights at the centres of cells, and velocities on their faces."""

    height: np.ndarray
    east: np.ndarray
    north: np.ndarray
    is_water: np.ndarray
    rng: np.random.Generator


def still_pond(size):
    """One metre deep, and twice as long as it is wide."""
    y, x = np.ogrid[:size, : 2 * size]
    is_water = np.hypot(x - 1.2 * size, y - 0.5 * size) > 0.15 * size
    east, north = np.zeros((size, 2 * size + 1)), np.zeros((size + 1, 2 * size))
    return Pond(np.ones(is_water.shape), east, north, is_water, np.random.default_rng(1))


def add_drop(pond):
    """A small bump, at a random place."""
    rows, columns = pond.height.shape
    y = np.arange(rows)[:, None] - pond.rng.uniform(0, rows)
    x = np.arange(columns) - pond.rng.uniform(0, columns)
    pond.height += 0.1 * np.exp(-(x**2 + y**2) / (rows / 30) ** 2) * pond.is_water


def simulate(pond, steps):
    """Advance the pond, with a time step that suits its fastest wave. Gives the time passed."""
    h, u, v, wet, elapsed = pond.height, pond.east, pond.north, pond.is_water, 0.0
    for step in range(steps):
        if step % DROP_EVERY == 0:
            add_drop(pond)
        dt = 0.6 / float(np.sqrt(GRAVITY * h.max()))
        inner_u, inner_v = u[:, 1:-1], v[1:-1]
        inner_u -= dt * (GRAVITY * np.diff(h, axis=1) + DRAG * inner_u * abs(inner_u))
        inner_v -= dt * (GRAVITY * np.diff(h, axis=0) + DRAG * inner_v * abs(inner_v))
        inner_u *= wet[:, 1:] & wet[:, :-1]
        inner_v *= wet[1:] & wet[:-1]
        flow_east = inner_u * np.where(inner_u > 0, h[:, :-1], h[:, 1:])
        flow_north = inner_v * np.where(inner_v > 0, h[:-1], h[1:])
        h -= dt * (
            np.diff(flow_east, axis=1, prepend=0, append=0)
            + np.diff(flow_north, axis=0, prepend=0, append=0)
        )
        elapsed += dt
    return elapsed


def drawing(pond, columns=96):
    """Darker is higher, and the island is `#`."""
    stride = max(1, pond.height.shape[1] // columns)
    height, is_water = (x[:: 2 * stride, ::stride] for x in (pond.height, pond.is_water))
    levels = (height - height.mean()) / (4 * height.std()) + 0.5
    shades = SHADES[np.clip(levels * len(SHADES), 0, len(SHADES) - 1).astype(int)]
    return "\n".join(map("".join, np.where(is_water, shades, "#")))


def main():
    """Run both versions, and compare them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=384, help="cells across the pond")
    size = parser.parse_args().size
    ponds, seconds = [still_pond(size), still_pond(size)], []
    for function, pond in zip((simulate, er.fuse(simulate)), ponds, strict=True):
        start = time.perf_counter()
        function(pond, size)
        seconds.append(time.perf_counter() - start)
    np.testing.assert_allclose(ponds[1].height, ponds[0].height, 1e-9)
    print(drawing(ponds[1]))
    print(f"NumPy {seconds[0]:.2f} s, erased {seconds[1]:.2f} s with compiling; the heights match")


if __name__ == "__main__":
    main()
