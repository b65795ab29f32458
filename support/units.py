"""Units as column headings spell them, and their sizes in SI."""

import math
import re
from typing import NamedTuple


class Unit(NamedTuple):
    si: str  # the SI unit of the same kind
    size: float  # in that unit


# Lower case, without spaces. Units with an offset, such as °C, have no size and are left out.
_SPELLINGS = {
    Unit("m", 1.0): "m meter meters metre metres",
    Unit("m", 1e3): "km kilometer kilometers kilometre kilometres",
    Unit("m", 1e-1): "dm",
    Unit("m", 1e-2): "cm centimeter centimeters centimetre centimetres",
    Unit("m", 1e-3): "mm millimeter millimeters millimetre millimetres",
    Unit("m", 0.0254): "in inch inches",
    Unit("m", 0.3048): "ft foot feet",
    Unit("m", 0.9144): "yd yard yards",
    Unit("m", 1609.344): "mi mile miles",
    Unit("s", 1.0): "s sec secs second seconds",
    Unit("s", 1e-3): "ms msec millis millisecond milliseconds",
    Unit("s", 1e-6): "us μs usec micros microsecond microseconds",
    Unit("s", 1e-9): "ns nsec nanos nanosecond nanoseconds",
    Unit("s", 60.0): "min minute minutes",
    Unit("s", 3600.0): "h hr hour hours",
    Unit("s", 86400.0): "day days",
    Unit("rad", 1.0): "rad radian radians",
    Unit("rad", math.pi / 180): "deg ° degree degrees",
    Unit("m/s", 1.0): "m/s mps",
    Unit("m/s", 1 / 3.6): "km/h kmh kph kmph",
    Unit("m/s", 0.44704): "mph",
    Unit("m/s", 0.3048): "ft/s",
    Unit("m/s", 1852 / 3600): "kn knot knots",
    Unit("rad/s", 1.0): "rad/s radps",
    Unit("rad/s", math.pi / 180): "deg/s °/s dps",
    Unit("rad/s", math.pi / 30): "rpm",
    Unit("m/s²", 1.0): "m/s² m/s2 m/s^2 m/s/s mps2",
    Unit("m/s²", 9.80665): "g",
}
_UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_WORDS = {"in", "h", "g", "day"}  # at the end of a name, as in `x_in`, these seldom mean a unit


def find_unit(text: str) -> Unit | None:
    """The unit that `text` spells, in any case and with or without brackets; None if it is not known."""
    return _UNITS.get(re.sub(r"[\s()\[\]]", "", text.casefold()))


def si_factor(text: str, si: str) -> float:
    """What to multiply by to turn `text` into `si`, such as 0.3048 for "ft" and "m". No unit means SI."""
    if not text:
        return 1.0
    if (unit := find_unit(text)) is None or unit.si != si:
        known = ", ".join(names.split()[0] for each, names in _SPELLINGS.items() if each.si == si)
        raise ValueError(f"the unit {text!r} is not one of {known}")
    return unit.size


def split_unit(heading: str) -> tuple[str, str]:
    """The name and unit of `x [ft]`, `x (ft)`, `x_ft` or `x/ft`. Only brackets may hold an unknown unit."""
    if bracketed := re.fullmatch(r"(.+?)\s*[(\[]\s*(.*[^\d\s].*?)\s*[)\]]", heading):
        return bracketed[1], bracketed[2]
    for gap in re.finditer(r"(?<=\w)(?: in |\s*[/,]\s*|[_ ])", heading):
        ending = heading[gap.end() :]
        if find_unit(ending) and ending.casefold() not in _WORDS:
            return heading[: gap.start()], ending
    return heading, ""
