"""What this machine can run, and what built the kernels."""

cdef extern from "cpu.h":
    int cpu_level()
    const char* COMPILER_VERSION "__VERSION__"
    const char* LEVELS  # Defined by the build.

HIGHEST_LEVEL = cpu_level()
BUILT_LEVELS = tuple(LEVELS.decode().split())
COMPILER = COMPILER_VERSION.decode()
