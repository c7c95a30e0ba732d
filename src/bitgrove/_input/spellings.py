"""Finding one category that was typed in two ways, which would silently count as two.

Spellings are never merged here, since "AA" and "Aa" may well be different things.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

from bitgrove._input.columns import ColumnError

# More levels are names or free text, where a stray spelling is usual and costs little.
_FEW_LEVELS = 200
_FEW_LEVELS_WITH_GAPS = 20
_INVISIBLE = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_SPACE_IN_CHINESE = re.compile("(?<=[\u4e00-\u9fff]) (?=[\u4e00-\u9fff])")
_GENOTYPE = re.compile(r"(?:([a-z])\1 ?)+")
_YES = frozenset(["true", "yes", "y", "Y", "是"])
_BOOLEANS = _YES | {"false", "no", "n", "N", "否"}
# These never name a thing, as "NA" and "-" can.
_GAPS = frozenset(
    ["?", "null", "nan", "<na>", "\\n", "#n/a", "#value!", "#div/0!", "#ref!", "缺失"]
)
# pandas reads these as missing, unless they are padded.
_READ_AS_GAPS = frozenset(["", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "#N/A"])
_ROUGH_GAPS = _GAPS | {mark.lower() for mark in _READ_AS_GAPS}

OR_CATEGORICAL = "If they are meant as they are, give it a categorical dtype."


def check_padding(levels: list[Any], way_out: str) -> None:
    """Refuse levels that differ only in the spaces around them."""
    texts = [level for level in levels if isinstance(level, str)]
    stripped = list(map(str.strip, texts))
    if stripped != texts and (pair := _find_pair(texts, stripped)):
        raise ColumnError(
            f"holds both {pair[0]!r} and {pair[1]!r}, which differ only in padding. Strip the "
            f"spaces. {way_out}"
        )


def check_spellings(levels: list[Any], way_out: str, has_gaps: Callable[[], Any] = bool) -> None:
    """Refuse the levels of a data frame's column if two mean the same, or one means nothing."""
    if len(levels) > _FEW_LEVELS:
        check_padding(levels, way_out)
        return
    rough = _rough_keys(levels)
    only_booleans = len(levels) > 2 and rough <= _BOOLEANS
    if len(rough) < len(levels) or only_booleans:
        check_padding(levels, way_out)
        keys = [str(key in _YES) if only_booleans else key for key in map(_key, levels)]
        if pair := _find_pair(levels, keys):
            raise ColumnError(
                f"holds both {_show(*pair)}, which look like two spellings of one value. Replace "
                f"one with the other. {way_out}"
            )
    if len(levels) <= _FEW_LEVELS_WITH_GAPS and not rough.isdisjoint(_ROUGH_GAPS):
        _check_gaps([level for level in levels if isinstance(level, str)], way_out, has_gaps)


def _check_gaps(texts: list[str], way_out: str, has_gaps: Callable[[], Any]) -> None:
    """One mark alone keeps the missing rows together, so it may stay a category."""
    marks = [text for text in texts if _key(text) in _GAPS]
    if len(marks) > 1 or (marks and has_gaps()):
        other = repr(marks[1]) if len(marks) > 1 else "empty cells"
        raise _gap_error(f"both {marks[0]!r} and {other}", way_out)
    padded = [text for text in texts if text != text.strip()]
    for text in padded:
        if text.strip() in _READ_AS_GAPS and (text.strip() or len(padded) > 1):
            raise _gap_error(repr(text), way_out)


def check_classes(levels: list[Any]) -> None:
    """As `check_spellings`, for labels, of which none may be missing."""
    check_spellings(levels, OR_CATEGORICAL)
    for level in levels if len(levels) <= _FEW_LEVELS else ():
        if (text := str(level)).isspace() or text.strip().lower() in _GAPS:
            raise ColumnError(
                f"holds {level!r}, which looks like a missing label. Drop such rows. "
                + OR_CATEGORICAL
            )


def find_known_spelling(unseen: list[Any], known: dict[Any, float]) -> str | None:
    """Words for the first new level that is a known one in another spelling, if any is."""
    twins: Iterable[Any]
    if len(known) > _FEW_LEVELS:
        twins = (level.strip() if isinstance(level, str) else None for level in unseen)
    elif _rough_keys(unseen[:_FEW_LEVELS]).isdisjoint(_rough_keys(list(known))):
        return None
    else:
        by_key = {_key(level): level for level in known if level is not None}
        # Many new levels are no slip of spelling, and must not slow a prediction.
        twins = map(by_key.get, map(_key, unseen[:_FEW_LEVELS]))
    for level, twin in zip(unseen, twins, strict=False):
        if twin is not None and twin in known:
            return _show(level, twin, " where the first table had ")
    return None


def check_unseen(unseen: list[Any], known: dict[Any, float]) -> None:
    """Refuse to add a level that is a known one in another spelling."""
    if found := find_known_spelling(unseen, known):
        raise ColumnError(f"has {found}. Spell them alike. {OR_CATEGORICAL}")


def _rough_keys(levels: list[Any]) -> set[str]:
    """Keys that merge all that `_key` does and more, in one pass that clears most columns."""
    text = "\1".join(map(str, levels))
    if not text.isascii():
        text = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("。", "")
    return set("".join(text.lower().split()).replace(".", "").split("\1"))


def _key(level: Any) -> str:
    """What the spellings of one value have in common."""
    text = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", str(level))).split())
    text = _SPACE_IN_CHINESE.sub("", text)
    if len(text) > 3 or not text.isascii():
        text = text.removesuffix(".").removesuffix("。")
    lower = text.lower()
    usual = text.isupper() or text.istitle() or text[1:].islower() or lower in _GAPS
    return lower if usual and _is_word(lower) else text


def _is_word(lower: str) -> bool:
    """Case is all that tells some codes apart: the genotypes AA and Aa, the moves Bxc3 and bxc3."""
    if lower in _GAPS or lower == "no":
        return True
    n_letters = sum(map(str.isalpha, set(lower)))
    return n_letters > 2 + any(map(str.isdigit, lower)) and not _GENOTYPE.fullmatch(lower)


def _find_pair(levels: list[Any], keys: list[str]) -> tuple[Any, Any] | None:
    first_spelling: dict[str, Any] = {}
    for level, key in zip(levels, keys, strict=True):
        if key and (other := first_spelling.setdefault(key, level)) != level:
            return other, level
    return None


def _show(first: Any, second: Any, between: str = " and ") -> str:
    """Two values, with escapes if they would print alike."""
    alike = len({unicodedata.normalize("NFC", repr(value)) for value in (first, second)}) == 1
    return between.join(map(ascii if alike else repr, (first, second)))


def _gap_error(found: str, way_out: str) -> ColumnError:
    return ColumnError(
        f"holds {found}, probably for missing values. Read them as such, for example with the "
        f"na_values and skipinitialspace options of pandas.read_csv. {way_out}"
    )
