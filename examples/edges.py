"""Finds the outlines in a noisy colour picture, in plain NumPy and SciPy.

Runs the pipeline as it is and under `er.fuse`, prints both times, and draws the outlines.
"""

import argparse
import time

import numpy as np
from scipy import ndimage

import erased as er

LUMA = np.array([0.299, 0.587, 0.114], "f4")
REPEATS = 5


def picture(rows):
    """A ring, a square and a stripe, with grain and dead pixels."""
    y, x = np.ogrid[0 : 1 : rows * 1j, 0 : 2 : 2j * rows]
    image, rng = np.full((rows, 2 * rows, 3), 50.0), np.random.default_rng(0)
    image[abs(np.hypot(x - 0.5, y - 0.5) - 0.28) < 0.1] = 230, 180, 40
    image[abs(x - 1.25) + abs(y - 0.5) < 0.3] = 60, 200, 220
    image[abs(x - 1.9 + 0.2 * y) < 0.06] = 220, 220, 220
    image += rng.normal(0, 12, image.shape)
    image[rng.random(image.shape[:2]) < 0.03] = 255
    return image.clip(0, 255).astype(np.uint8)


def outlines(image):
    """Where the brightness changes most, with dead pixels and grain taken out first."""
    grey = ndimage.median_filter((image @ LUMA).astype(np.uint8), 3)
    smooth = ndimage.gaussian_filter(grey.astype(np.float32), 2.0)
    slope = np.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1))
    is_edge = slope > 8 * np.median(slope[::4, ::4])
    return ndimage.maximum_filter(is_edge, 1 + len(image) // 48 * 2)


def main():
    """Run both versions, and compare them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=768, help="the picture's height")
    image, results, times = picture(parser.parse_args().rows), [], []
    for function in (outlines, er.fuse(outlines)):
        for _ in range(REPEATS):
            start = time.perf_counter()
            results.append(function(image))
            times.append(1e3 * (time.perf_counter() - start))
    if (results[0] != results[-1]).mean() > 1e-3:  # rounding may move a pixel past the threshold
        raise SystemExit("the outlines differ")
    step = max(1, image.shape[1] // 96)
    print("\n".join(map("".join, np.where(results[-1][:: 2 * step, ::step], "#", " "))))
    plain, first, later = min(times[:REPEATS]), times[REPEATS], min(times[REPEATS:])
    print(f"SciPy {plain:.1f} ms; erased {later:.1f} ms, and {first:.0f} ms for its first call")
    print("The result matches NumPy's and SciPy's")


if __name__ == "__main__":
    main()
