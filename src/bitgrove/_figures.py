"""What every matplotlib picture needs: axes, and fonts that can show the user's text."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from bitgrove._extras import import_extra
from bitgrove._warnings import warn

# Tried before other fonts: those for simplified Chinese on Linux, Windows and macOS.
_PREFERRED = (
    *("Noto Sans CJK SC", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC"),
    *("Hiragino Sans GB", "WenQuanYi Micro Hei", "SimHei", "Noto Sans CJK JP"),
)


def axes_or_new(ax: Any, size: tuple[float, float] | None = None) -> Any:
    """The axes that were given, or those of a new figure of so many inches."""
    if ax is None:
        return import_extra("matplotlib.pyplot", "plot").subplots(figsize=size, layout="tight")[1]
    if not isinstance(ax, import_extra("matplotlib.axes", "plot").Axes):
        raise TypeError(f"ax must be one matplotlib Axes or None, not {type(ax).__name__}.")
    return ax


def text_style(texts: Iterable[str]) -> dict[str, Any]:
    """Keywords for matplotlib to show these texts as they are, dollar signs and Chinese too."""
    matplotlib = import_extra("matplotlib", "plot")
    fonts = import_extra("matplotlib.font_manager", "plot")
    families = list(matplotlib.rcParams["font.family"])
    lacking = {ord(character) for text in texts for character in text if not character.isascii()}
    for family in families:
        lacking -= _glyphs(fonts, fonts.findfont(fonts.FontProperties(family=[family])))
    lacking = _add_families(fonts, families, lacking)
    if lacking and _register_new_fonts(fonts):
        lacking = _add_families(fonts, families, lacking)
    if lacking:
        warn(
            f"No installed font has {''.join(map(chr, sorted(lacking)[:8]))!r}. For Chinese, "
            "Japanese or Korean, install Noto Sans CJK: `apt install fonts-noto-cjk` on Debian and "
            "Ubuntu, or `dnf install google-noto-sans-cjk-fonts` on Fedora.",
        )
    return {"fontfamily": families, "parse_math": False, "usetex": False}


def _glyphs(fonts: Any, path: str) -> set[int]:
    return set(fonts.get_font(path).get_charmap())


def _add_families(fonts: Any, families: list[str], lacking: set[int]) -> set[int]:
    """Append families that have some of the lacking characters, and return those still lacking."""
    paths = {font.name: font.fname for font in fonts.fontManager.ttflist}
    for name in sorted(paths, key=lambda name: ((*_PREFERRED, name).index(name), name)):
        if not lacking:
            break
        # Last Resort fonts have a placeholder for every character.
        if name.replace(" ", "").lstrip(".").startswith("LastResort"):
            continue
        with suppress(OSError, RuntimeError):  # The file was removed since it was listed.
            if found := lacking & _glyphs(fonts, paths[name]):
                families.append(name)
                lacking = lacking - found
    return lacking


def _register_new_fonts(fonts: Any) -> bool:
    """matplotlib lists the fonts once and for all, so it misses those installed later."""
    new = set(fonts.findSystemFonts()) - {font.fname for font in fonts.fontManager.ttflist}
    for path in sorted(new):
        with suppress(OSError, RuntimeError):  # It cannot read some, such as bitmap emoji.
            fonts.fontManager.addfont(path)
    return bool(new)
