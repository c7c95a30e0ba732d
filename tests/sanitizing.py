"""The pytest plugin of `scripts/run.py sanitize`: it shows NumPy's small arrays to ASan.

NumPy keeps freed blocks of under a kilobyte for its next arrays, so a kernel could use one after it
was freed and go unreported. Here NumPy's default allocator becomes Python's raw one, which is
malloc. `PyDataMem_SetHandler` would not do, since it holds for one thread only.
"""

import ctypes

from numpy._core import _multiarray_umath

RAW_DOMAIN = 0  # PYMEM_DOMAIN_RAW
DEFAULT_HANDLER_SLOT = 306  # of PyDataMem_DefaultHandler, in NumPy's C API


class Handler(ctypes.Structure):
    """NumPy's PyDataMem_Handler. Its allocator is laid out as Python's PyMemAllocatorEx."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("allocator", ctypes.c_void_p * 5),
    )


def open_capsule(capsule, name, kind):
    signature = ctypes.PYFUNCTYPE(ctypes.POINTER(kind), ctypes.py_object, ctypes.c_char_p)
    return signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def pytest_configure():
    api = open_capsule(_multiarray_umath._ARRAY_API, None, ctypes.POINTER(ctypes.py_object))
    handler = open_capsule(api[DEFAULT_HANDLER_SLOT][0], b"mem_handler", Handler)[0]
    assert (handler.name, handler.version) == (b"default_allocator", 1)
    ctypes.pythonapi.PyMem_GetAllocator(RAW_DOMAIN, handler.allocator)
