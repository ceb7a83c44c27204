import pytest

from mnist_core import InputError, Settings
from mnist_core.settings import SETTING_SPECS


@pytest.mark.parametrize("name", SETTING_SPECS)
@pytest.mark.parametrize("value", [-1, 2**40, float("nan"), float("inf"), "x", None, True, [1]])
def test_invalid_value_is_rejected_with_the_setting_name(name, value):
    with pytest.raises(InputError, match=name):
        Settings(**{name: value})
