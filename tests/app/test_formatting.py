import numpy as np

from mnist_app.formatting import format_fixed, format_probability, format_significant, format_value


def test_settings_are_formatted_without_exponents():
    assert [format_value(value) for value in (0.00001, 0.0, 30.0, 1024)] == ["0.00001", "0", "30", "1,024"]


def test_measurements_have_three_significant_digits():
    values = 0.00001, -0.012345, 0, 2.5e-9, -3e12, np.inf, np.nan
    expected = "0.00001 | −0.0123 | 0 | 2.50×10⁻⁹ | −3.00×10¹² | too large | not a number"
    assert " | ".join(map(format_significant, values)) == expected


def test_fixed_point_values_have_a_sign_and_no_negative_zero():
    texts = [format_fixed(value, sign=True) for value in (-0.001, -1.236, 12345)]
    assert texts == ["+0.00", "−1.24", "+12,345"]


def test_a_probability_is_never_rounded_to_100_percent():
    assert [format_probability(value) for value in (0.9999, 0.5, np.nan)] == [">99%", "50%", "?"]
