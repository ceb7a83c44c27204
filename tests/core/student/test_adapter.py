import copy
from dataclasses import replace

import numpy as np
import pytest

from mnist_core import PRESETS, InputError, Settings, evaluate, train
from mnist_core.export import train_command, why_not_remakeable
from mnist_core.network import one_hot_encode
from mnist_core.student import load_code
from mnist_core.training.loop import BUILTIN_FUNCTIONS

SETTINGS = Settings(hidden_units=12, epochs=2, batch_size=50, learning_rate=0.3, seed=3)
SIGMOID_EDITS = [("A1 = relu(Z1)", "A1 = sigmoid(Z1)"), ("* relu_derivative(Z1)", "* sigmoid_derivative(A1)")]
CUSTOM_CACHE_EDITS = [
    ("return A2, (Z1, A1, Z2, A2)", "return A2, [A2, A1, Z1]"),
    ("Z1, A1, _, A2 = cache", "A2, A1, Z1 = cache"),
]
W1_LINE = "    W1 = SCALE * np.random.randn(inputs, units)"
UPDATE_SOURCE = """\
def update_parameters(W1, b1, W2, b2, gradients, rate):
    return [old - rate * gradient for old, gradient in zip((W1, b1, W2, b2), gradients.values())]"""


@pytest.mark.parametrize(
    ("edits", "settings"),
    [
        ([], SETTINGS),
        (CUSTOM_CACHE_EDITS, SETTINGS),
        (SIGMOID_EDITS, replace(SETTINGS, activation="sigmoid")),
        ([], replace(SETTINGS, batch_size=2500)),
        ([], replace(PRESETS["fast"], hidden_units=12, init_scale=0.01, weight_decay=0.001)),
    ],
    ids=["plain", "custom cache", "sigmoid", "large batches", "momentum and whitening"],
)
def test_correct_code_trains_like_the_builtin_code(script, small, edits, settings):
    code = load_code(script(*edits))
    assert code.fixed_settings == {"init_scale": 0.01, "activation": settings.activation}
    model = train(small, settings, code.network)
    assert (model.code_name, code.notes, code.has_errors) == ("mine.py", (), False)
    for actual, expected in zip(model.parameters, train(small, settings).parameters, strict=True):
        assert actual.dtype == np.float32
        np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_a_wrong_backward_pass_is_used_for_training(script, small):
    code = load_code(script(("dZ2 = A2 - Y", "dZ2 = Y - A2")))
    assert train(small, SETTINGS, code.network).accuracy < 0.2
    assert code.has_errors and "backward_propagation" in code.notes[0]


def test_a_wrong_forward_pass_is_labeled_and_not_used_for_metrics(script, small):
    code = load_code(script(("A1 = relu(Z1)", "A1 = relu(-Z1)")))
    model = train(small, replace(SETTINGS, learning_rate=0.01), code.network)
    assert model.accuracy == evaluate(model, small.test_images, small.test_labels).accuracy
    assert model.code_name == "mine.py, with a wrong forward pass"
    assert "--code mine.py --out" in train_command(model)


def test_in_place_operations_do_not_modify_the_callers_arrays(script, rng):
    code = load_code(
        script(
            ("Z1 = X @ W1 + b1", "X *= 2\n    b1 += 1\n    Z1 = X @ W1 + b1"),
            ("dZ2 = A2 - Y", "A2 -= Y\n    Y *= 0\n    W2 *= 2\n    dZ2 = A2"),
            ("return -(Y", "A2 += 1\n    return -(Y"),
        )
    )
    X, Y = rng.random((5, 784), np.float32), one_hot_encode(np.arange(5))
    parameters = code.network.init_weights(784, 3, 0.01, np.random.RandomState(0))
    original_arrays = copy.deepcopy([X, Y, *parameters])
    cache = code.network.forward_propagation(X, parameters, "relu")
    code.compute_cost(cache.A2, Y)
    gradients = code.network.backward_propagation(X, Y, cache, parameters.W2, "relu")
    code.network.update_parameters(parameters, gradients, 0.1)
    np.testing.assert_equal([X, Y, *parameters], original_arrays)
    np.testing.assert_allclose(cache.A2.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("edit", "expected_settings"),
    [
        ((W1_LINE, f"    np.random.seed(7)\n{W1_LINE}"), {"seed": 7}),
        ((W1_LINE, f"    np.random.seed(PERCENT)\n{W1_LINE}"), {"seed": 100}),
        ((W1_LINE, f"    units = 20\n{W1_LINE}"), {"hidden_units": 20}),
        (("1 / PERCENT", "0.05"), {"init_scale": 0.05}),
        (("randn(inputs,", "randn(784,"), {"whitening": 0}),
        (("dZ2 = A2 - Y", "dZ2 = A2 - np.eye(10)[Y.argmax(axis=1)]"), {"label_smoothing": 0}),
        (("rate * gradients", "0.25 * gradients"), {"learning_rate": 0.25, "schedule": "constant"}),
    ],
)
def test_hard_coded_settings_are_detected_and_enforced(script, edit, expected_settings):
    code = load_code(script(edit))
    assert code.fixed_settings == {"init_scale": 0.01, "activation": "relu"} | expected_settings
    assert code.settings(PRESETS["fast"], {"epochs": 9}) == replace(
        PRESETS["fast"], epochs=9, **code.fixed_settings
    )
    name = next(iter(expected_settings))
    with pytest.raises(InputError, match=f"{name} must be .* with mine.py: its"):
        code.settings(PRESETS["fast"], {name: 1})


def test_training_rejects_an_activation_that_the_code_does_not_use(script, small):
    with pytest.raises(InputError, match="activation must be sigmoid"):
        train(small, SETTINGS, load_code(script(*SIGMOID_EDITS)).network)


def test_an_unsupported_activation_is_rejected(script):
    with pytest.raises(InputError, match="uses tanh"):
        load_code(script(("A1 = relu(Z1)", "A1 = np.tanh(Z1)")))


@pytest.mark.parametrize(("seed", "is_reproducible"), [("5", True), ("", False)])
def test_a_global_generator_is_reproducible_or_reported(script, small, seed, is_reproducible):
    code = load_code(
        script(
            ("PERCENT = 100", f"PERCENT = 100\nrng = np.random.default_rng({seed})"),
            ("np.random.randn(inputs, units)", "rng.normal(size=(inputs, units))"),
        )
    )
    first, second = (train(small, replace(SETTINGS, epochs=1), code.network) for _ in range(2))
    assert np.array_equal(first.parameters.W1, second.parameters.W1) == is_reproducible
    assert ("unseeded" not in why_not_remakeable(first)) == is_reproducible


def test_the_global_random_state_is_restored(script):
    np.random.seed(1)
    load_code(script((W1_LINE, f"    np.random.seed(7)\n{W1_LINE}")))
    assert np.random.rand() == np.random.RandomState(1).rand()


def test_missing_functions_fall_back_to_the_builtin_functions(tmp_path):
    path = tmp_path / "part.py"
    path.write_text(UPDATE_SOURCE)
    code = load_code(path)
    assert code.network[:3] == BUILTIN_FUNCTIONS[:3]
    assert (code.sources, code.fixed_settings) == ({"update_parameters": UPDATE_SOURCE}, {})
    assert "has no init_weights or forward_propagation or backward_propagation" in code.notes[0]
    assert code.compute_cost(np.full((1, 10), 0.1), np.eye(10)[:1]) == pytest.approx(np.log(10))


def test_an_empty_function_is_rejected(tmp_path):
    path = tmp_path / "part.py"
    path.write_text(UPDATE_SOURCE.splitlines()[0] + " pass")
    with pytest.raises(InputError, match=r"part\.py, line 1: update_parameters is not written yet"):
        load_code(path)


def test_get_source_returns_the_whole_function(tmp_path):
    (tmp_path / "part.py").write_text(f"import numpy\n\n{UPDATE_SOURCE}\n\nEPOCHS = 3\n")
    assert load_code(tmp_path / "part.py").get_source("update_parameters") == UPDATE_SOURCE


@pytest.mark.parametrize("name", ["update_parameters", "compute_cost"])
def test_get_source_returns_none_if_the_builtin_function_runs(script, name):
    assert load_code(script((f"def {name}", "def unused"))).get_source(name) is None


@pytest.mark.parametrize("name", ["update_parameters", "compute_cost"])
def test_get_source_returns_a_comment_for_a_function_defined_elsewhere(script, name):
    path = script((f"def {name}", "def helper"), ("def predict", f"{name} = helper\ndef predict"))
    expected = f"# mine.py gets {name} from elsewhere, so there is no text to show."
    assert load_code(path).get_source(name) == expected


def test_compute_cost_calls_the_students_function(script):
    code = load_code(script(("np.log(", "np.log10(")))
    assert code.compute_cost(np.full((1, 10), 0.1), np.eye(10)[:1]) == pytest.approx(1)


def test_print_calls_are_silenced(script, capsys):
    load_code(script(("m = len(X)", "m = len(X); print(m)")))
    assert not capsys.readouterr().out


def test_an_exception_during_training_gives_the_scripts_line_number(script, small):
    code = load_code(script(("m = len(X)", "m = len(X); assert m < 50")))
    with pytest.raises(InputError, match=r"mine\.py, line 57: .*AssertionError"):
        train(small, SETTINGS, code.network)
