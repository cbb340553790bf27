"""Plan once, replay many times: an image batch, a 22-qubit permutation and a fused formula."""

import timeit

import numpy as np

import erased as er

rng = np.random.default_rng(0)


def compare(name, ours, theirs, rtol=0.0):
    """Check a job against NumPy, and print how long each takes."""
    np.testing.assert_allclose(ours(), theirs(), rtol=rtol, atol=rtol)
    fast, slow = (min(timeit.repeat(job, number=1, repeat=7)) * 1e3 for job in (ours, theirs))
    print(f"{name:32}{slow:10.2f}{fast:11.2f}{slow / fast:9.1f}x")


def copy_with_numpy(dest, source):
    """NumPy's quickest way: into memory that exists already."""
    np.copyto(dest, source)
    return dest


print(f"erased {er.__version__}, {er.simd_level()}, {er.get_num_threads()} thread(s)\n")
print(f"{'':32}{'NumPy ms':>10}{'erased ms':>11}{'speed-up':>10}")

# To move an axis, plan a copy of the transposed view.
images = rng.random((32, 224, 224, 3), "f4")
channels_first = images.transpose(0, 3, 1, 2)
to_planes = er.CopyPlan(channels_first)
planes, spare = to_planes(channels_first), np.empty(channels_first.shape, "f4")
compare(
    "images: channels first",
    lambda: to_planes.execute(planes, channels_first),
    lambda: copy_with_numpy(spare, channels_first),
)

pad = er.PadPlan(planes, [0, 0, 3, 3], [0, 0, 3, 3])
padded = pad(planes, 0)
compare(
    "images: pad",
    lambda: pad.execute(padded, planes, 0),
    lambda: np.pad(planes, [(0, 0), (0, 0), (3, 3), (3, 3)]),
)

# In float32, NumPy's sum would drift along these axes, so it gets float64 to be a fair reference.
total = er.ReducePlan("sum", images, (0, 1, 2))
brightest = er.ReducePlan("max", images, (0, 1, 2))
compare("images: sum per channel", lambda: total(images), lambda: images.sum((0, 1, 2), "f8"), 1e-6)
compare("images: max per channel", lambda: brightest(images), lambda: images.max((0, 1, 2)))

state = rng.random((2,) * 22) + 0j
shuffled = state.transpose(rng.permutation(22))
permute = er.CopyPlan(shuffled)
ours, theirs = np.empty_like(state), np.empty_like(state)
compare(
    "22 qubits: permute",
    lambda: permute.execute(ours, shuffled),
    lambda: copy_with_numpy(theirs, shuffled),
)


def softmax(x):
    """Ordinary NumPy code. `er.fuse` also works as a decorator."""
    e = np.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


fused, logits = er.fuse(softmax), rng.random((2048, 1024), "f4")
compare("@er.fuse: softmax", lambda: fused(logits), lambda: softmax(logits), 1e-6)

print(f"\nWhat each line of the fused function gains:\n{fused.profile(logits)}")

# An extent of None is free, so one plan serves every number of rows.
row_sums = er.ReducePlan("sum", er.Layout("f4", (None, 1024)), axes=1)
for rows in (1, 77, 2048):
    np.testing.assert_allclose(row_sums(logits[:rows]), logits[:rows].sum(1), 1e-5)
print(f"\nOne plan has summed 1, 77 and 2,048 rows: {row_sums!r}")

print(f"\n{to_planes.explain()}")
