"""Times SciPy's filters and NumPy's sorts, plain and under `er.fuse`, beside OpenCV."""

import functools
import timeit

import cv2
import numpy as np
from scipy import ndimage

import erased as er

from .timing import replace_table, row, table

ROUNDS, CALLS = 3, 5
IMAGE, VOLUME = (1080, 1920), (96, 128, 128)

# Each has an array's shape and dtype, the plain function, and OpenCV's if there is one.
CASES = {
    "Gaussian, sigma 2": (
        IMAGE, "f4", lambda x: ndimage.gaussian_filter(x, 2),
        lambda x: cv2.GaussianBlur(x, (17, 17), 2, borderType=cv2.BORDER_REFLECT),
    ),
    "Gaussian, sigma 1": (
        IMAGE, "u1", lambda x: ndimage.gaussian_filter(x, 1),
        lambda x: cv2.GaussianBlur(x, (9, 9), 1, borderType=cv2.BORDER_REFLECT),
    ),
    "Sobel, into int16": (
        IMAGE, "u1", lambda x: ndimage.sobel(x, 0, output="i2"),
        lambda x: cv2.Sobel(x, cv2.CV_16S, 0, 1, borderType=cv2.BORDER_REFLECT),
    ),
    "3 x 3 median": (
        IMAGE, "u1", lambda x: ndimage.median_filter(x, 3, mode="nearest"),
        lambda x: cv2.medianBlur(x, 3),
    ),
    "11 x 11 maximum": (
        IMAGE, "u1", lambda x: ndimage.maximum_filter(x, 11),
        lambda x: cv2.dilate(x, np.ones((11, 11), "u1")),
    ),
    "Gaussian of a volume": (VOLUME, "f4", lambda x: ndimage.gaussian_filter(x, 1.5), None),
    "Median of a volume": (VOLUME, "f4", lambda x: ndimage.median_filter(x, 3), None),
    "`np.sort` of rows of 128": (VOLUME, "f4", lambda x: np.sort(x), None),
    "`np.sort` of one row": ((2_000_000,), "f4", lambda x: np.sort(x), None),
    "`np.median` down columns": (IMAGE, "f4", lambda x: np.median(x, 0), None),
}  # fmt: skip


def main():
    rows = table("Filter", "dtype", "erased, ms", "Plain", "OpenCV")
    for name, (shape, dtype, plain, opencvs) in CASES.items():
        x = np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)
        calls = [functools.partial(f, x) for f in (er.fuse(plain), plain, opencvs) if f]
        expected = calls[1]()
        np.testing.assert_allclose(calls[0](), expected, 1e-5 * (dtype == "f4"))
        for call in calls[2:]:  # OpenCV rounds where SciPy truncates
            np.testing.assert_allclose(call().astype("f4"), expected, atol=3)
        rounds = [
            [min(timeit.repeat(f, number=1, repeat=CALLS)) for f in calls] for _ in range(ROUNDS)
        ]
        ours, *theirs = np.min(rounds, 0)
        ratios = [f"{taken / ours:.2f}" for taken in theirs]
        rows.append(row(name, x.dtype.name, f"{ours * 1e3:.2f}", *[*ratios, ""][:2]))
        print(rows[-1], flush=True)
    replace_table(rows)


if __name__ == "__main__":
    main()
