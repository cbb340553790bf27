"""A fused map and a reduction over a Dask array, on a local cluster of processes."""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster

import erased as er

WORKERS = 2
BLOCK = er.Layout("f8", (500, 1000))


@er.fuse
def damped(x):
    """It pickles, and each worker compiles it once."""
    return x * np.exp(-2 * x) + np.sin(x * x)


def main():
    """Share the cores out, so that workers times threads is no more than there are."""
    threads = max(1, er.get_num_threads() // WORKERS)
    data = np.random.default_rng(0).random((4000, 1000))
    column_sums = er.ReducePlan("sum", BLOCK, 0, keepdims=True)
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, Client(cluster) as client:
        client.run(er.set_num_threads, threads)
        # Dask would try each function on an empty block, which a plan refuses; `meta` stops it.
        empty = np.empty((0, 0))
        mapped = da.from_array(data, chunks=BLOCK.shape).map_blocks(damped, meta=empty)
        totals = mapped.map_blocks(column_sums, chunks=(1, 1000), meta=empty).sum(0).compute()
        budgets = list(client.run(er.get_num_threads).values())
    np.testing.assert_allclose(totals, damped.__wrapped__(data).sum(0), rtol=1e-12)
    print(f"the cluster's result matches NumPy's; threads of each worker: {budgets}")


if __name__ == "__main__":
    main()
