"""Attributes that are worked out on first use."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    cached_property = functools.cached_property  # noqa: TID251
else:

    class cached_property(functools.cached_property):  # noqa: TID251
        """The standard one, without Python 3.11's lock.

        All instances share that lock, and a process that is forked while another thread holds it
        waits for ever. Threads that race here may each compute a value, and all get the first.
        """

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
