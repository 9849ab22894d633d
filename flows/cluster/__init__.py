"""Shards of jobs on Dask. Workers pass each request to the driver, which alone has the key, store and limits."""
