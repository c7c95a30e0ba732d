"""Telling categories from numbers and dates that a file reader left as text.

Such text is never converted here, since "1,234" and "01/02/2024" each have two readings.

A cross-validation fold should get the verdict of the whole table. So a column is refused for what
it holds, which a fold cannot gain, and is excused only by words too common for a fold to lose.
"""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from bitgrove._input.columns import ColumnError
from bitgrove._input.spellings import check_padding, check_spellings

# Up to this many distinct numbers may be labels.
_FEW_LEVELS = 20
# Words are strays when there are this many numbers for each.
_NUMBERS_PER_STRAY = 20

_AMOUNT = r"(?:\d[\d.,'’ ]*|[.,]\d+)(?:e[-+]?\d+)?"
_CURRENCY = r"[$€£¥₹₩₽]|(?:us|hk|nt|r)\$"
_SIGN = rf"(?:[-+−]|{_CURRENCY})"
_UNIT = (
    r"[mk]?g|[mck]?m[23]?|m?l|lbs?|km/h|mph|kwh?|[kmg]b|°[cf]?|‰|m?s|min|h|(?:hour|day|month|year)s?"
    r"|usd|eur|gbp|rmb|cny|[千万亿]?[美港]?元|[千万亿]|公斤|千克|[克斤吨岁天人次个件分秒]|个月|小时|分钟"
    r"|[厘毫千平]?米|平方米|公里"
)
_TIME = r"(?:[上下]午 ?)?\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|[时点]\d\d?分(?:\d\d?秒)?)(?: ?[ap]m)?"
_CLOCK = rf"{_TIME} ?(?:z|utc|gmt|[a-z]{{1,2}}[sd]t|cet)? ?(?:[-+]\d\d(?::?\d\d)?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"\(?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?:星期|周)[一二三四五六日天])\)?"
_NTH = r"\d\d?(?:st|nd|rd|th|\.)?"
_NUMERAL = r"[\d〇零一二三四五六七八九十]"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|{_NUMERAL}{{2,4}} ?年 ?{_NUMERAL}{{1,2}} ?月 ?{_NUMERAL}{{1,3}} ?[日号]?"
    rf"|{_NTH}[-/ ]?{_MONTH}[-/ ,]*\d{{2,4}}|{_MONTH} {_NTH},? \d{{4}}|\d{{4}}[- ]{_MONTH}[- ]\d\d?"
)
_PART_OF_DATE = (
    rf"(?:19|20)\d\d[-/](?:0?[1-9]|1[0-2])|\d{{2,4}}年\d\d?月|\d\d?月\d\d?[日号]"
    rf"|{_MONTH}[- ]\d{{2,4}}|\d\d?[- ]{_MONTH}|{_TIME}"
)
_MARK = (
    r"[-–—?.*/\\_ ]*|n\.?/?a\.?|nan|nat|null|missing|\\n|<na>|#[a-z/0]+[!?]?|空值?|缺失值?|未填写?"
)
# These may stand for a missing number, or be one of the answers to a question.
_ANSWER = r"none|nil|unknown|无|暂无|未知|不详"
# The first pattern that matches the whole text names its form.
_FORMS = re.compile(
    rf"(?P<date>(?:{_WEEKDAY},? )?(?:{_DAY})(?: ?{_WEEKDAY})?(?:[t ,:]*{_CLOCK})?)"
    r"|(?P<code>0\d+|\d{11,}|\d+(?:\.\d{1,2}){2,}|\d+(?:\.\d+){2,}\.\d{1,2})"
    r"|(?P<integer>[-+]?\d+|\d[\d.]* ?[元万])"
    r"|(?P<neutral>\(\d+\)|[<>≤≥]=? ?\d*\.\d+)"  # An amount or a label, so it counts as neither.
    rf"|(?P<formatted>\(?(?:{_SIGN} ?){{0,2}}{_AMOUNT} ?[-%$€£¥元万]?\)?|[-+]?inf)"
    # A few of these are labels, whatever is beside them.
    rf"|(?P<quantity>-?{_AMOUNT} ?(?:{_UNIT})|(?:usd|eur|gbp|rmb|cny) ?{_AMOUNT}"
    r"|'-?[1-9][\d.]{0,9})"
    rf"|(?P<period>{_PART_OF_DATE})"
    rf"|(?P<mark>{_MARK})|(?P<answer>{_ANSWER})"
)
_DIGIT = re.compile(r"[\d〇]")
_NUMBERS = ("integer", "formatted", "date")
_MEASURES = (*_NUMBERS, "quantity", "period")
_OR_LIST_IT = "If its values are categories, list it in categorical_features."


def check_text(
    levels: list[Any],
    codes: np.ndarray | None = None,
    n_rows: np.ndarray | None = None,
    in_frame: bool = False,
) -> None:
    """Refuse a text column, given its levels and codes, if it is not meant as categories.

    Without codes, every level counts as one row, or as many as ``n_rows`` says. A data frame
    has usually come from a file, so its spellings are checked too.
    """
    if any(not isinstance(level, str) or _DIGIT.search(level) for level in levels):
        if n_rows is None:
            n_rows = count_codes(np.arange(len(levels)) if codes is None else codes, len(levels))
        _check_forms(levels, n_rows.tolist())
    if in_frame:
        _check_booleans(levels)
        check_spellings(levels, _OR_LIST_IT, lambda: codes is not None and np.isnan(codes).any())
    else:
        check_padding(levels, _OR_LIST_IT)


def _check_booleans(levels: list[Any]) -> None:
    if len(levels) == 2 and {str(level).strip().lower() for level in levels} == {"true", "false"}:
        for level in map(str, levels):
            if level != level.strip():
                raise ColumnError(
                    f"holds booleans as padded text, such as {level!r}. Convert it, for example "
                    f"with the skipinitialspace option of pandas.read_csv. {_OR_LIST_IT}"
                )


def count_codes(codes: np.ndarray, n_levels: int) -> np.ndarray:
    """The number of rows that hold each level."""
    return np.bincount(codes[codes == codes].astype(np.intp), minlength=n_levels)


def check_separator(name: str, levels: list[Any]) -> None:
    """Refuse a table's only column if it holds the whole lines of a file."""
    for mark in ";\t|,":
        if mark in name and levels and all(mark in str(level) for level in levels):
            raise ColumnError(
                f"is the only one, and it and all its values hold {mark!r}, so the file was "
                f"probably not split into columns. Read it with sep={mark!r}, or else list the "
                "column in categorical_features."
            )


def _form(level: Any) -> str:
    if not isinstance(level, str):
        if isinstance(level, (bool, bytes)):
            return "word"
        return "integer" if isinstance(level, int) else "formatted"
    if len(level) > 64:
        return "word"
    plain = unicodedata.normalize("NFKC", level).strip().strip("\u200b\ufeff")
    match = _FORMS.fullmatch(plain.lower())
    form = str(match.lastgroup) if match else "word"
    # Padded or full-width digits are a number that was not recognised, and no one's label.
    if form == "integer" and plain != level:
        return "formatted"
    return "word" if form == "code" else form


def _check_forms(levels: list[Any], n_rows: list[int]) -> None:
    count: Counter[str] = Counter()
    rows: Counter[str] = Counter()
    total = sum(n_rows)
    for level, n in zip(levels, n_rows, strict=True):
        form = _form(level)
        count[form] += 1
        rows[form] += n
        if not _are_few(count["word"], len(levels)) and _NUMBERS_PER_STRAY * rows["word"] > total:
            return  # No later level can change the verdict.
    if not _is_misread(count, rows):
        return
    if 2 * (count["date"] + count["period"]) > sum(count[form] for form in _MEASURES):
        date = next(level for level in levels if _form(level) in ("date", "period"))
        raise ColumnError(
            f"holds dates as text, such as {date!r}. Convert it, for example with "
            f"pandas.to_datetime and its format. {_OR_LIST_IT}"
        )
    raise ColumnError(
        f"holds numbers as text, such as {find_cause(levels)!r}. Convert it, for "
        "example with the na_values, decimal and thousands options of pandas.read_csv, or "
        f"with pandas.to_numeric. {_OR_LIST_IT}"
    )


def _are_few(n_words: int, n_numbers: int) -> bool:
    return n_words <= 2 + n_numbers // _NUMBERS_PER_STRAY


def _is_misread(count: Counter[str], rows: Counter[str]) -> bool:
    """The verdict, from the levels and the rows that each form has."""
    n_measures = sum(count[form] for form in _MEASURES)
    if n_measures > _FEW_LEVELS:
        are_rare = _NUMBERS_PER_STRAY * rows["word"] <= sum(rows[form] for form in _MEASURES)
        return are_rare or _are_few(count["word"], n_measures)
    n_numbers = sum(count[form] for form in _NUMBERS)
    n_words = rows["word"] + rows["quantity"] + rows["period"]
    words_are_rare = _NUMBERS_PER_STRAY * n_words <= sum(rows[form] for form in _NUMBERS)
    has_gaps = n_numbers and count["mark"]
    return words_are_rare and bool(has_gaps or count["formatted"] or count["date"])


def find_cause(levels: list[Any]) -> Any:
    """The value most likely to have kept the column from being read as numbers."""
    texts = [level for level in levels if isinstance(level, str)]
    for level in texts:
        if not re.fullmatch(r"-?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?", level):
            return level
    return (texts or levels)[0]
