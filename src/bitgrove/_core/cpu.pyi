HIGHEST_LEVEL: int
BUILT_LEVELS: tuple[str, ...]
COMPILER: str
