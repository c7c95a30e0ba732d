"""Estimators that are fitted on a Dask cluster, to data that no one machine need hold."""

from bitgrove._extras import import_extra

for _module in ("distributed", "dask.array", "dask.dataframe"):
    import_extra(_module, "dask")

from bitgrove.dask._forest import RandomForestClassifier, RandomForestRegressor  # noqa: E402
from bitgrove.dask._kmeans import KMeans  # noqa: E402

__all__ = ["KMeans", "RandomForestClassifier", "RandomForestRegressor"]
