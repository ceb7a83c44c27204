"""Load a student's script, call its functions, and report exceptions with the script's line numbers."""

import ast
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mnist_core.errors import InputError
from mnist_core.files import MB, get_display_name, open_source
from mnist_core.student import statements

# The recognized functions and their parameters. Each is listed after the functions that it may call.
SIGNATURES = {
    "one_hot_encode": ("y",),
    "init_weights": ("input_size", "hidden_size", "output_size"),
    "relu": ("Z",),
    "relu_derivative": ("Z",),
    "sigmoid": ("Z",),
    "sigmoid_derivative": ("A",),
    "softmax": ("Z",),
    "forward_propagation": ("X", "W1", "b1", "W2", "b2"),
    "compute_cost": ("A2", "Y"),
    "backward_propagation": ("X", "Y", "cache", "W2"),
    "update_parameters": ("W1", "b1", "W2", "b2", "gradients", "learning_rate"),
    "predict": ("X", "parameters"),
}
MAX_SOURCE_BYTES = 1 * MB


class CodeError(InputError):
    """An error in a student's code, with its line number."""

    def __init__(self, filename: str, line_number: int, message: str) -> None:
        super().__init__(f"{filename}, line {line_number}: {message}")
        self.line_number, self.message = line_number, message


class FunctionNotImplementedError(CodeError):
    """The body of `function_name` is empty or raises NotImplementedError."""

    def __init__(self, filename: str, line_number: int, function_name: str) -> None:
        super().__init__(filename, line_number, f"{function_name} is not written yet")
        self.function_name = function_name


class Script:
    """A student's file. Only the statements that the functions in SIGNATURES depend on are executed."""

    def __init__(self, path: str | os.PathLike[str], quiet: bool = False) -> None:
        self.name = get_display_name(Path(path).name)
        self._path, self._quiet = Path(path).absolute(), quiet
        self.source = _read_source(path)
        self._lines = self.source.split("\n")
        try:
            self._statements = list(statements.compile_statements(self.source, str(self._path)))
        except SyntaxError as error:
            raise CodeError(self.name, error.lineno or 1, f"{type(error).__name__}: {error.msg}") from None
        except ValueError, RecursionError:
            raise InputError(f"{self.name}: it is not Python code") from None
        self._dependencies = statements.find_dependencies(SIGNATURES, self._statements)
        self._definitions = self._find_definitions(SIGNATURES)
        self.namespace = self._build_namespace()
        self.function_names = [name for name in SIGNATURES if callable(self.namespace.get(name))]
        if not self.function_names:
            raise InputError(
                f"{self.name}: it has none of the functions to check, such as forward_propagation"
            )

    def call_function(self, name: str, *arguments: Any, reload: bool = False) -> Any:
        """Call a function. `reload` gives it new globals, which resets a module-level random generator."""
        if name in self._definitions and _has_empty_body(self._definitions[name]):
            raise FunctionNotImplementedError(self.name, self.get_line_number(name), name)
        function = (self._build_namespace() if reload else self.namespace)[name]
        try:
            with self._convert_exceptions(self.get_line_number(name)):
                return function(*arguments)
        except CodeError:
            if self.has_expected_signature(name):
                raise
            raise self.create_error(name, f"must take ({', '.join(SIGNATURES[name])})") from None

    def has_expected_signature(self, name: str) -> bool:
        try:
            inspect.signature(self.namespace[name]).bind(*SIGNATURES[name])
        except TypeError, ValueError:
            return False
        return True

    def create_error(self, name: str, message: str) -> CodeError:
        return CodeError(self.name, self.get_line_number(name), f"{name} {message}")

    def get_line_number(self, name: str) -> int:
        """Return the line number of the last statement that may bind `name`."""
        names = {name, statements.WILDCARD}
        return max(statement.node.lineno for statement in self._dependencies if statement.bound_names & names)

    def get_sources(self, function_names: Iterable[str]) -> dict[str, str]:
        """Return the source text of these functions and of the helpers that they use, by name."""
        return {
            name: inspect.cleandoc("\n" + "\n".join(self._lines[node.lineno - 1 : node.end_lineno]))
            for name, node in self._find_definitions(function_names).items()
        }

    def _find_definitions(self, function_names: Iterable[str]) -> dict[str, ast.FunctionDef]:
        dependencies = statements.find_dependencies(function_names, self._dependencies)
        return {node.name: node for node, *_ in dependencies if isinstance(node, ast.FunctionDef)}

    def _build_namespace(self) -> dict[str, Any]:
        """Execute the required statements, except loading, training and whatever uses their results."""
        namespace: dict[str, Any] = {"__name__": __name__, "__file__": str(self._path)}
        if self._quiet:
            namespace["print"] = lambda *values, **options: None
        skipped: dict[str, int] = {}  # For each skipped name, the line of the loading or training.
        self._skipped_names = skipped
        for statement in self._dependencies:
            cause_lines = [skipped[name] for name in statement.used_names & skipped.keys()]
            uses_skipped_name = cause_lines and not statement.is_definition
            if uses_skipped_name or statements.is_loading_or_training(statement, self._statements):
                for name in statement.bound_names:
                    skipped[name] = min(cause_lines, default=statement.node.lineno)
                    namespace.pop(name, None)
                continue
            for name in statement.bound_names:
                skipped.pop(name, None)
            with self._convert_exceptions(statement.node.lineno), _extend_import_path(self._path.parent):
                exec(statement.code, namespace)
        return namespace

    @contextmanager
    def _convert_exceptions(self, default_line_number: int) -> Iterator[None]:
        """Convert any exception from the student's code to a CodeError at the script's innermost frame."""
        try:
            with np.errstate(all="ignore"):  # An overflow is detected in the results instead.
                yield
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            location, variables = traceback.FrameSummary("", default_line_number, "<module>"), {}
            summaries = traceback.extract_tb(error.__traceback__)
            for summary, (frame, _) in zip(summaries, traceback.walk_tb(error.__traceback__), strict=False):
                if summary.filename == str(self._path):
                    location, variables = summary, frame.f_locals
            line_number = location.lineno or default_line_number
            if isinstance(error, NotImplementedError):
                raise FunctionNotImplementedError(self.name, line_number, location.name) from None
            message = self._describe_error(error, self._lines[line_number - 1], location, variables)
            raise CodeError(self.name, line_number, message) from None

    def _describe_error(
        self, error: BaseException, line: str, location: traceback.FrameSummary, variables: Mapping[str, Any]
    ) -> str:
        if isinstance(error, NameError) and error.name in self._skipped_names:
            return (
                f"{error.name} comes from the loading or training at line {self._skipped_names[error.name]}, "
                "which Digit Lab does not run. Compute it from the function's arguments."
            )
        error_text = " ".join(str(error).split()).rstrip(".")
        message = f"`{line.strip()}` raised {type(error).__name__}: {error_text}."
        if isinstance(error, ValueError):  # NumPy raises this for incompatible shapes.
            names = dict.fromkeys(re.findall(r"\w+", line))
            if array_names := [name for name in names if isinstance(variables.get(name), np.ndarray)]:
                message += f" Here {', '.join(f'{name} is {variables[name].shape}' for name in array_names)}."
            if self._is_matrix_product(location):
                message += " Is a transpose (.T) missing or extra, or are the factors in the wrong order?"
            elif "axis" in line:
                message += " Is the axis right, and is keepdims=True there?"
        return message

    def _is_matrix_product(self, location: traceback.FrameSummary) -> bool:
        """Return whether the expression at `location` is an `@` operation or a call of dot or matmul."""
        span = location.lineno, location.colno, location.end_lineno, location.end_colno
        return any(
            (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset) == span
            for statement in self._dependencies
            for node in ast.walk(statement.node)
            if (isinstance(node, ast.BinOp | ast.AugAssign) and isinstance(node.op, ast.MatMult))
            or (isinstance(node, ast.Call) and statements.get_called_name(node) in ("dot", "matmul"))
        )


def _read_source(path: str | os.PathLike[str]) -> str:
    with open_source(path) as file:
        content = file.read(MAX_SOURCE_BYTES + 1)
        if Path(path).suffix == ".ipynb":
            raise InputError("it is a notebook; export it as a .py file first")
        if len(content) > MAX_SOURCE_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_SOURCE_BYTES // MB} MB for code")
        try:
            return importlib.util.decode_source(content)
        except SyntaxError, UnicodeError:
            raise InputError("it is not Python code saved as UTF-8") from None


def _has_empty_body(function: ast.FunctionDef) -> bool:
    """Return whether the body contains only a docstring, `pass`, `...` or an empty return."""
    return all(
        ast.unparse(node) in ("pass", "return", "return None", "return ...")
        or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        for node in function.body
    )


@contextmanager
def _extend_import_path(directory: Path) -> Iterator[None]:
    """Let the script import modules from `directory`."""
    sys.path.append(str(directory))
    try:
        yield
    finally:
        sys.path.remove(str(directory))
