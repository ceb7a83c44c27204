import re

import pytest

from mnist_app.cli.main import main

SIGMOID_EDITS = [("A1 = relu(Z1)", "A1 = sigmoid(Z1)"), ("* relu_derivative(Z1)", "* sigmoid_derivative(A1)")]
IMPORT, LAST_LINE = "import numpy as np\n", "trained_weights = train(images, one_hot_encode(digits))"
CACHE_RETURN, CACHE_UNPACKING = "return A2, (Z1, A1, Z2, A2)", "Z1, A1, _, A2 = cache"


@pytest.fixture
def run_check(capsys):
    """Return a function that runs `check`, and returns its exit status and its output."""
    return lambda *arguments: (main(["check", *map(str, arguments)]), "".join(capsys.readouterr()))


def find_wrong_functions(output):
    return set(re.findall(r"^(\w+) \(line \d+\): wrong", output, re.MULTILINE))


def find_line_number(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


CODING_STYLES = {
    "unmodified": [],
    "sigmoid": SIGMOID_EDITS,
    "a sigmoid derivative that takes Z": [
        SIGMOID_EDITS[0],
        ("* relu_derivative(Z1)", "* sigmoid_derivative(Z1)"),
        ("out - out**2", "sigmoid(out) * sigmoid(-out)"),
    ],
    "a constant under the main guard": [
        ("SCALE = 1 / PERCENT\n", ""),
        (LAST_LINE, f"if __name__ == '__main__':\n    SCALE = 0.01\n    {LAST_LINE}"),
    ],
    "training that needs no file": [(LAST_LINE, "weights = train(np.ones((1, 784)), np.eye(10)[:1])")],
    "a top-level loop": [(LAST_LINE, "for m in range(10**9):\n    cache = train(images, digits)")],
    "a constant from a helper": [
        ("SCALE = 1 / PERCENT", "def get_scale():\n    return 0.01\nSCALE = get_scale()")
    ],
    "a dictionary of constants": [("SCALE = 1 / PERCENT", "C = {}\nC['s'] = 0.01\nSCALE = C['s']")],
    "a class of constants": [
        (IMPORT, IMPORT + "import dataclasses\n@dataclasses.dataclass\nclass C:\n    s: float = 0.01\n"),
        ("1 / PERCENT", "C().s"),
    ],
    "imports that are not installed": [(IMPORT, IMPORT + "from google.colab import drive\ndrive.mount()\n")],
    "an import with a fallback": [
        (IMPORT, "try:\n    import no_gpu as np\nexcept ImportError:\n    " + IMPORT)
    ],
    "a star import": [(IMPORT, IMPORT + "from numpy import *\n"), ("np.eye", "eye")],
    "a notebook's export": [(IMPORT, "!pip install numpy\n%matplotlib inline\n" + IMPORT)],
    "a prompt and an exit": [(LAST_LINE, "epochs = int(input('How many?'))\nraise SystemExit")],
    "a dictionary as the cache": [
        (CACHE_RETURN, "return A2, dict(Z1=Z1, A1=A1, A2=A2)"),
        (CACHE_UNPACKING, "Z1, A1, A2 = cache.values()"),
    ],
    "a cache in a custom order": [
        (CACHE_RETURN, "return A2, (A2, Z2, A1, Z1)"),
        (CACHE_UNPACKING, "A2, _, A1, Z1 = cache"),
    ],
    "flat biases": [
        ("np.zeros((1, units))", "np.zeros(units)"),
        ("dZ1.mean(axis=0, keepdims=True)", "dZ1.mean(0)"),
    ],
    "in-place operations": [
        ("dZ2 = A2 - Y", "dZ2 = A2\n    dZ2 -= Y"),
        ("np.where(x > 0, x, 0)", "x.clip(0, out=x)"),
    ],
    "float32": [("Z1 = X @ W1 + b1", "Z1 = (X @ W1 + b1).astype('float32')")],
}


@pytest.mark.parametrize("edits", CODING_STYLES.values(), ids=CODING_STYLES)
def test_correct_code_passes_in_any_coding_style(script, run_check, edits):
    status, output = run_check(script(*edits))
    assert (status, output.splitlines()[-1]) == (0, "Right: 12 of the 12 in mine.py."), output


def test_a_file_with_a_bom_crlf_and_a_sibling_module_passes(script, run_check):
    path = script(("SCALE = 1 / PERCENT", "from my_own_constants import SCALE  # é"))
    path.with_name("my_own_constants.py").write_text("SCALE = 0.01")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert run_check(path)[0] == 0


BACKWARD, FORWARD = "backward_propagation", "forward_propagation"
ERROR_CASES = [
    ("X.T @ dZ1 / m", "X.T @ dZ1", BACKWARD, "dW1 is wrong. It is m times too large"),
    ("dZ2.mean(", "dZ2.sum(", BACKWARD, "db2 is wrong. It is m times too large"),
    ("dZ2 = A2 - Y", "dZ2 = (A2 - Y) / m", BACKWARD, "dW2 is wrong. It is m times too small"),
    ("dZ2 = A2 - Y", "dZ2 = Y - A2", BACKWARD, "db1 is wrong. The sign is flipped"),
    ("m = len(X)", "m = X.shape[1]", BACKWARD, f"dW1 is wrong. Every entry is {7 / 784:.4g} times"),
    ("m = len(X)", "m = Y.shape[1]", BACKWARD, "dW2 is wrong. It is divided by 10 instead of by m"),
    (" * relu_derivative(Z1)", "", BACKWARD, "dW1 is wrong. The activation's derivative is forgotten"),
    (" * relu_derivative(Z1)", " * m", BACKWARD, "dA1 times it. It is m times too large"),
    ("* relu_derivative(Z1)", "* relu(Z1)", BACKWARD, "by the activation instead of by its derivative"),
    ("* relu_derivative(Z1)", "* sigmoid_derivative(A1)", BACKWARD, "the forward pass uses ReLU"),
    ("A1 = relu(Z1)", "A1 = sigmoid(Z1)", BACKWARD, "the forward pass uses the sigmoid"),
    ("A1.T @ dZ2", "Z1.T @ dZ2", BACKWARD, "dW2 is wrong. It uses Z1 where A1"),
    ("A1.T @ dZ2", "dZ2.T @ A1", BACKWARD, "dW2 the shape (10, 4) instead of (4, 10). It is transposed"),
    ("A1.T @ dZ2", "A1 @ dZ2", BACKWARD, "A1 is (7, 4), dZ2 is (7, 10). Is a transpose"),
    ("W2.T", "W2.reshape(10, -1)", BACKWARD, "must be transposed"),
    ("dZ1.mean(axis=0", "dZ1.mean(axis=1", BACKWARD, "db1 the shape (7, 1) instead of (1, 4). Sum over"),
    ('"db2": dZ2', '"dB2": dZ2', BACKWARD, "not a dictionary with the keys dW1, db1, dW2, dB2"),
    ("dZ2 = A2 - Y", "Y -= A2\n    dZ2 = -Y", BACKWARD, "It changes its argument Y"),
    ("(X, Y, cache, W2):", "(X, Y, cache, W1, W2):", BACKWARD, "must take (X, Y, cache, W2)"),
    ("m = len(X)", "m = row_count", BACKWARD, "row_count comes from the loading or training at line 5"),
    ("X @ W1 + b1", "X @ W1", FORWARD, "Z1 is wrong. The bias b1 is not added"),
    ("A1 @ W2 + b2", "A1 @ W2", FORWARD, "Z2 is wrong. The bias b2 is not added"),
    ("A1 @ W2 + b2", "Z1 @ W2 + b2", FORWARD, "Z2 is wrong. The activation is left out"),
    ("A2 = softmax(Z2)", "A2 = sigmoid(Z2)", FORWARD, "A2 is wrong. This is a sigmoid"),
    ("A1 = relu(Z1)", "A1 = np.tanh(Z1)", FORWARD, "made with tanh"),
    (CACHE_RETURN, "return A2, (A1, Z1, Z2, A2)", FORWARD, "the cache must be (Z1, A1, Z2, A2)"),
    (CACHE_RETURN, "return A2", FORWARD, "must return A2, cache, not one array"),
    (
        "exponentials.sum(axis=1",
        "exponentials.sum(axis=0",
        f"softmax {FORWARD}",
        "A2 is wrong. The softmax sums down",
    ),
    ("x.max(axis=1", "x.max(axis=0", f"softmax {FORWARD}", "each column's maximum"),
    (
        "exponentials.sum(axis=1, keepdims=True)",
        "exponentials.sum(axis=1)",
        f"softmax {FORWARD}",
        "keepdims=True there?",
    ),
    ("x > 0, 1, 0", "x > 0, 0, 1", f"relu_derivative {BACKWARD}", "It uses relu_derivative, so fix that"),
    ("return -(Y", "return (Y", "compute_cost", "The sign is flipped"),
    (".sum() / len(Y)", ".sum()", "compute_cost", "is `/ m` missing?"),
    (".sum() / len(Y)", ".mean()", "compute_cost", "10 times too small"),
    ("np.log(", "np.log10(", "compute_cost", "natural logarithm"),
    ("array -= rate", "array += rate", "update_parameters", "W2 is wrong. The sign is flipped"),
    ("array -= rate", "array = array - rate", "update_parameters", "W1 is returned unchanged"),
    (', (b2, "db2")', "", "update_parameters", "b2 is returned unchanged"),
    ("rate * gradients", "gradients", "update_parameters", "not multiplied by learning_rate"),
    ("    return W1, b1, W2, b2\n", "", "update_parameters", "must return W1, b1, W2, b2, not None"),
    ("1 / PERCENT", "0", "init_weights", "the same for every hidden unit"),
    ("1 / PERCENT", "1", "init_weights", "too large"),
    ("randn(inputs, units)", "randn(units, inputs)", "init_weights", "W1 the shape (4, 784)"),
    ("argmax(axis=1)", "argmax(axis=0)", "predict", "argmax with axis=1"),
    ("labels.astype(int)]", "labels.astype(int) - 1]", "one_hot_encode", "At [0, 2] it is 1 instead of 0"),
]


@pytest.mark.parametrize(
    ("old", "new", "function_names", "expected_text"), ERROR_CASES, ids=[case[3] for case in ERROR_CASES]
)
def test_an_error_is_diagnosed_in_only_the_affected_functions(
    script, run_check, old, new, function_names, expected_text
):
    status, output = run_check(script((old, new)))
    assert (status, find_wrong_functions(output)) == (1, set(function_names.split())), output
    assert expected_text in output


def test_only_the_wrong_gradient_is_named(script, run_check):
    _, output = run_check(script(("X.T @ dZ1 / m", "X.T @ dZ1 / (m + 0.01)")))
    assert re.findall(r"(\w+) is wrong", output) == ["dW1"]


@pytest.mark.parametrize(
    ("expression", "has_hint"),
    [
        ("W1 @ X + b1", True),
        ("np.dot(W1, X) + b1", True),
        ("W1.dot(X) + b1", True),
        ("np.matmul(W1, X) + b1", True),
        ("X @ W1 + b1.T", False),
    ],
)
def test_a_transpose_is_suggested_only_if_a_matrix_product_fails(script, run_check, expression, has_hint):
    _, output = run_check(script(("X @ W1 + b1", expression)))
    assert "raised ValueError" in output
    assert ("Is a transpose" in output) == has_hint


def test_a_sigmoid_derivative_that_is_given_the_wrong_array_is_named(script, run_check):
    _, output = run_check(script(SIGMOID_EDITS[0], ("* relu_derivative(Z1)", "* sigmoid_derivative(Z1)")))
    assert "is given Z1, but it needs A1" in output


@pytest.mark.parametrize(
    ("old", "new", "expected_text"),
    [
        ("m = len(X)", "m = lenght(X)", "NameError"),
        ("m = len(X)", "m = len(X) +", "SyntaxError"),
        ("m = len(X)", "  m = len(X) + 0", "IndentationError"),
        ("m = len(X)", "raise SystemExit(0)", "SystemExit"),
        ("m = len(X)", "m = np.linalg.inv(X)", "LinAlgError"),
        ("return np.where(x > 0, x, 0)", "return relu(x)", "RecursionError"),
        ("SCALE = 1 / PERCENT", "SCALE = 1 / 0", "ZeroDivisionError"),
        ("import numpy as np", "import nmupy as np", "ModuleNotFoundError"),
    ],
)
def test_an_exception_is_reported_with_the_scripts_line_number(script, run_check, old, new, expected_text):
    path = script((old, new))
    status, output = run_check(path)
    assert status == 1
    assert re.search(rf"ine {find_line_number(path, new)}: .*{expected_text}", output), output
    assert "Traceback" not in output and "mnist_core" not in output


@pytest.mark.parametrize("body", ["pass", "...", "'To do.'", "return None", "raise NotImplementedError"])
def test_an_empty_body_is_not_written_yet(script, run_check, body):
    status, output = run_check(script(("return -(Y * np.log(A2 + 1e-12)).sum() / len(Y)", body)))
    assert status == 1 and not find_wrong_functions(output)
    assert re.search(r"compute_cost \(line \d+\): not written yet", output)


@pytest.mark.parametrize(
    ("name", "content", "expected_text"),
    [
        ("a.py", b"x = 1", "none of the functions"),
        ("a.py", b"", "empty"),
        ("a.py", b"PK\x03\x04\xff\xfe", "not Python code"),
        ("a.py", b"#" * 1_000_001, "limit of 1 MB"),
        ("a.ipynb", b"{}", "export it as a .py file"),
    ],
    ids=lambda value: value[:9],
)
def test_a_file_that_is_not_a_script_is_rejected(tmp_path, run_check, name, content, expected_text):
    (tmp_path / name).write_bytes(content)
    status, output = run_check(tmp_path / name)
    assert status == 1 and expected_text in output and name in output


def test_all_starter_functions_are_not_written_yet(tmp_path, run_check):
    path = tmp_path / "new.py"
    assert run_check("--starter", path)[0] == 0
    status, output = run_check(path)
    assert (status, output.count("not written yet"), find_wrong_functions(output)) == (1, 8, set())


def test_the_starter_never_overwrites_a_file(tmp_path, run_check):
    path = tmp_path / "new.py"
    path.write_text("existing content")
    assert run_check("--starter", path)[0] == 1
    assert path.read_text() == "existing content"
