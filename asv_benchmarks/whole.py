"""Whole NumPy programs that no tuning used. Each comes with a function that makes its arguments."""

import numpy as np


def denoise(image, steps):
    for _ in range(steps):
        down, right = np.diff(image, axis=0), np.diff(image, axis=1)
        down *= 0.2 * np.exp(-((down / 0.3) ** 2))
        right *= 0.2 * np.exp(-((right / 0.3) ** 2))
        image[:-1] += down
        image[1:] -= down
        image[:, :-1] += right
        image[:, 1:] -= right
    return image


def gray_scott(u, v, steps):
    for _ in range(steps):
        a, b = u[1:-1, 1:-1], v[1:-1, 1:-1]
        spread_u = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * a
        spread_v = v[:-2, 1:-1] + v[2:, 1:-1] + v[1:-1, :-2] + v[1:-1, 2:] - 4 * b
        reaction = a * b * b
        a += 0.16 * spread_u - reaction + 0.035 * (1 - a)
        b += 0.08 * spread_v + reaction - 0.1 * b
    return v


def sinkhorn(cost, steps):
    f, g = np.zeros(cost.shape[0]), np.zeros(cost.shape[1])
    for _ in range(steps):
        f = -0.1 * np.log(np.exp((g - cost) / 0.1).sum(1))
        g = -0.1 * np.log(np.exp((f[:, None] - cost) / 0.1).sum(0))
    return f


def asian_option(noise):
    price, total = np.full(noise.shape[1], 100.0), np.zeros(noise.shape[1])
    for shock in noise:
        price *= np.exp(0.0001 + 0.02 * shock)
        total += np.where(price < 140, price, 0.0)
    return np.maximum(total / len(noise) - 100, 0.0).mean()


def springs(places, ends, steps):
    for _ in range(steps):
        span = places[ends[0]] - places[ends[1]]
        pull = 0.01 * span * (1 - 0.3 / np.sqrt((span * span).sum(1) + 1e-9))[:, None]
        np.add.at(places, ends[0], -pull)
        np.add.at(places, ends[1], pull)
    return places


def binomial_tree(prices):
    """Its arrays are small, and never have the same shape twice."""
    value = np.maximum(100 - prices, 0.0)
    for _ in range(len(prices) - 1):
        prices = prices[1:] / 1.002
        value = np.maximum(0.5 * (value[1:] + value[:-1]) * 0.9999, 100 - prices)
    return value


def quantiles(table):
    """Nearly all of it is sorting."""
    ranks = np.argsort(np.argsort(table, axis=1), axis=1)
    return np.sort(table, axis=1).mean(0)[ranks]


PROGRAMS = {
    "Edge-keeping blur, 1024² image": (denoise, lambda r: [r.random((1024, 1024), "f4"), 20]),
    "Reaction and diffusion, 512² grid": (gray_scott, lambda r: [*r.random((2, 512, 512)) / 2, 50]),
    "Sinkhorn's transport, 1000² costs": (sinkhorn, lambda r: [r.random((1000, 1000)), 10]),
    "Monte Carlo option, 100,000 paths": (asian_option, lambda r: [r.normal(size=(100, 100_000))]),
    "200,000 springs": (
        springs,
        lambda r: [r.random((50_000, 3)), r.integers(50_000, size=(2, 200_000)), 5],
    ),
    "Binomial tree of 3,000 levels": (
        binomial_tree,
        lambda _: [100 * 1.004 ** np.arange(-1500, 1500)],
    ),
    "Quantile normalisation, by sorting": (quantiles, lambda r: [r.random((100, 10_000))]),
}
