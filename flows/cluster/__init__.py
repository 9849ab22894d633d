"""Shards of jobs on Dask. Workers pass each request to the driver, which alone has the API key, store and limits."""
