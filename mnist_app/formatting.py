"""Format numbers and settings for display."""

import numpy as np

from mnist_core.settings import ALL, SETTING_SPECS, SettingValue

SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_value(value: SettingValue) -> str:
    if isinstance(value, str):
        return {"relu": "ReLU", "adam": "Adam"}.get(value, value)
    if isinstance(value, int):
        return "all" if value == ALL else f"{value:,}"
    return np.format_float_positional(value, trim="-")  # 0.00001 instead of 1e-05


def format_setting(name: str, value: SettingValue) -> str:
    return f"{SETTING_SPECS[name].label.lower()} {format_value(value)}"


def format_significant(value: float, digits: int = 3, sign: bool = False) -> str:
    """Round `value` to `digits` significant digits. With `sign`, prefix a positive value with a plus."""
    if not np.isfinite(value):
        return "too large" if np.isinf(value) else "not a number"
    if value == 0 or 1e-6 <= abs(value) < 1e6:
        text = np.format_float_positional(abs(float(value)), digits, fractional=False, trim="-")
    else:
        mantissa, exponent = f"{abs(value):.{digits - 1}e}".split("e")
        text = f"{mantissa}×10{str(int(exponent)).translate(SUPERSCRIPTS)}"
    return f"−{text}" if value < 0 else f"+{text}" if sign and value else text


def format_fixed(value: float, sign: bool = False, decimals: int = 2) -> str:
    """Round `value` to a fixed number of decimals, so that a column of values can be added up."""
    if not abs(value) < 1e5:
        return format_significant(value, 2, sign)
    decimals = decimals if abs(value) < 1000 else 0
    return format(value, f"{'+' if sign else ''}z,.{decimals}f").replace("-", "−")


def format_probability(value: float) -> str:
    """Format a softmax output. It is always below 1, so it is never rounded to 100%."""
    if not np.isfinite(value):
        return "?"
    return ">99%" if value >= 0.995 else f"{value:.0%}"
