"""bitgrove beside its peers. `workloads` is the table that `compare` and the asv suite read."""

import os

# An inherited setting could hold the peers' BLAS to older instructions than the CPU has.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)


def share_blas_kernels() -> None:
    """Give every OpenBLAS that loads later the kernels that NumPy's chose.

    faiss bundles an old one, which runs at a quarter of its speed on a CPU that it does not know.
    """
    import numpy  # noqa: F401 (loading it starts its BLAS)
    from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().select(internal_api="openblas").info():
        if "numpy" in library["filepath"]:
            os.environ["OPENBLAS_CORETYPE"] = library["architecture"]


share_blas_kernels()
