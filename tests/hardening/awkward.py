"""Awkward forms of an array, and awkward values in it."""

import numpy as np
from scipy import sparse


def _unaligned(array):
    shifted = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


def _read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def _spread(array):
    wide = np.full([2 * size for size in array.shape], 77).astype(array.dtype)
    view = wide[(slice(None, None, 2),) * array.ndim]
    view[...] = array
    return view


def _field(array):
    """Its strides are no multiple of its item size."""
    records = np.zeros(array.shape, [("value", array.dtype), ("flag", "u1")])
    records["value"] = array
    return records["value"]


# Each keeps the values.
LAYOUTS = {
    "column-major": np.asfortranarray,
    "strided": _spread,
    "negative strides": lambda array: np.flip(np.flip(array).copy()),
    "unaligned": _unaligned,
    "a field of records": _field,
    "read-only": _read_only,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "object": lambda array: array.astype(object),
    "nothing masked": lambda array: np.ma.array(array, mask=np.zeros(array.shape, bool)),
    "long double": lambda array: array.astype(np.longdouble) if array.dtype == float else array,
    "list": lambda array: array.tolist(),
}
SPARSE_LAYOUTS = ("strided", "negative strides", "unaligned", "read-only")


def floats(array):
    return array.astype(array.dtype if array.dtype.kind == "f" else float)


def with_cell(value):
    def change(array):
        array = floats(array)
        array.flat[1] = value(np.finfo(array.dtype)) if callable(value) else value
        return array

    return change


def with_column(value):
    def change(array):
        array = floats(array)
        array[..., 0] = value
        return array

    return change


def scaled(share):
    """By the power of two that is this share of the way to overflow, or if negative underflow."""

    def change(array):
        array = floats(array)
        return np.ldexp(array, int(share * (np.finfo(array.dtype).maxexp - 5)))

    return change


def _both_extremes(array):
    array = with_cell(lambda limits: limits.max)(array)
    array.flat[1 + array[0].size] = -array.flat[1]
    return array


_MISSING = "NaN|missing|finite"
_INFINITE = "inf|finite"
_NEGATIVE = "negative|between|positive|0 or more|add up|from 0"
_SIZE = "large|small|overflow|range|vast|scale|unit|size|between|radians|far|more than|inf|finite"
_SIZE += "|fraction|sum|from 0"
_SAME = "constant|same|distinct|equal|zero|class|labels|clusters|varian|singular|sum|positive"
_SHAPE = "shape|-D|dimension|column|feature|length|row|samples|empty|output|entries|items|flat|list"

# Each change, and a pattern for the cause that an error must name.
VALUES = {
    "constant": (np.ones_like, _SAME),
    "zeros": (np.zeros_like, _SAME),
    "a constant column": (with_column(1), _SAME),
    "negative": (lambda array: -floats(array), _NEGATIVE),
    "all missing": (lambda array: floats(array) * np.nan, _MISSING),
    "a missing column": (with_column(np.nan), _MISSING),
    "one missing": (with_cell(np.nan), _MISSING),
    "one infinite": (with_cell(np.inf), _INFINITE),
    "all infinite": (
        lambda array: np.full_like(floats(array), -np.inf),
        f"{_INFINITE}|{_NEGATIVE}|{_SAME}",
    ),
    "both extremes": (_both_extremes, f"{_SIZE}|{_NEGATIVE}|{_SAME}"),
    "one huge": (with_cell(lambda limits: limits.max**0.6), f"{_SIZE}|{_SAME}"),
    "huge": (scaled(1), _SIZE),
    "tiny": (scaled(-1.02), f"{_SIZE}|{_SAME}"),
    "no columns": (lambda array: array[..., :0], _SHAPE),
    "one column": (lambda array: array[..., :1], f"{_SHAPE}|{_SAME}"),
    "a row short": (lambda array: array[:-1], _SHAPE),
    "a dimension more": (lambda array: np.stack([array, array], -1), _SHAPE),
    "a dimension less": (lambda array: array[0, ...], f"{_SHAPE}|must|needs"),
    "complex": (lambda array: array + 1j, "complex|number"),
}
DENSE_ONLY = (
    "complex",
    "no columns",
    "one column",
    "a row short",
    "a dimension more",
    "a dimension less",
)


def apply(change, value):
    """Change an array, the entries of a sparse matrix or each of some series. Else give None."""
    if isinstance(value, np.ndarray):
        return change(value)
    if sparse.issparse(value):
        value = value.copy()
        value.data = change(value.data)
        return value
    if isinstance(value, list) and isinstance(value[0], np.ndarray):
        return [change(series) for series in value]
    return None
