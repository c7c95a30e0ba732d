"""Estimators that are fitted on a Dask cluster, to data that no one machine need hold."""

from bitgrove._extras import import_extra

for _module in ("distributed", "dask.array", "dask.dataframe"):
    import_extra(_module, "dask")

__all__: list[str] = []
