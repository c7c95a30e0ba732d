"""The error for a library that is not installed. scripts/check_without_extras.py tries each one."""

import sys

import pytest

from bitgrove._extras import import_extra


def test_error_names_the_extra_and_what_it_installs(monkeypatch):
    monkeypatch.setitem(sys.modules, "ot", None)
    with pytest.raises(ImportError, match=r'(?i)install "\.\[text\]".*install "POT>=[\d.]+"$'):
        import_extra("ot", "text")
