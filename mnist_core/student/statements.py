"""Dependency analysis of a script's top-level statements, so that its loading and training can be skipped."""

import __future__

import ast
import dis
import re
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import NamedTuple

# Matches library functions that read input, such as np.loadtxt, pd.read_csv and open.
LOADER_REGEX = re.compile(r"load|fetch|^read|imread|open$|^genfromtxt$|^fromfile$|^input$|^parse_args$|MNIST")
TRAINING_FUNCTIONS = {"backward_propagation", "update_parameters"}
WILDCARD = "*"  # Represents the unknown names that `from numpy import *` binds.


class Statement(NamedTuple):
    node: ast.stmt
    code: CodeType
    bound_names: set[str]
    used_names: set[str]  # Global names, including those in nested functions.
    called_names: set[str]  # See `get_called_name`.

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom)


def compile_statements(source: str, filename: str) -> Iterator[Statement]:
    """Compile each top-level statement separately, without running it."""
    for node in _unwrap_main_guard(_parse_source(source, filename).body):
        code = compile(ast.Module([node], []), filename, "exec", __future__.annotations.compiler_flag)
        called_names = {get_called_name(child) for child in ast.walk(node) if isinstance(child, ast.Call)}
        yield Statement(node, code, _find_bound_names(node, code), set(_iter_used_names(code)), called_names)


def find_dependencies(names: Iterable[str], statements: list[Statement]) -> list[Statement]:
    """Return the statements that bind `names`, with their transitive dependencies, in source order."""
    required_names = {*names, WILDCARD}
    while True:
        dependencies = [statement for statement in statements if statement.bound_names & required_names]
        used_names = {name for statement in dependencies for name in statement.used_names}
        if used_names <= required_names:
            return dependencies
        required_names |= used_names


def is_loading_or_training(statement: Statement, statements: list[Statement]) -> bool:
    """Return whether `statement` loads data or trains, directly or through functions in `statements`."""
    if statement.is_definition or not statement.called_names:
        return False
    definitions = [other for other in statements if isinstance(other.node, ast.FunctionDef | ast.ClassDef)]
    callees = find_dependencies(statement.used_names, definitions)
    called_names = statement.called_names.union(*(callee.called_names for callee in callees))
    library_names = called_names.difference(*(definition.bound_names for definition in definitions))
    return bool(called_names & TRAINING_FUNCTIONS) or any(map(LOADER_REGEX.search, library_names))


def get_called_name(call: ast.Call) -> str:
    """Return the unqualified name of the called function: "loadtxt" for `np.loadtxt(...)`."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _parse_source(source: str, filename: str) -> ast.Module:
    """Parse `source`, replacing notebook commands such as `!pip install` and `%matplotlib` with `pass`."""
    lines = source.split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines), filename)
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            lines[index], replacement_count = re.subn(r"^(\s*)[!%]+[A-Za-z].*", r"\1pass", lines[index])
            if not replacement_count:
                raise


def _unwrap_main_guard(nodes: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Treat the body of `if __name__ == "__main__":` as top-level code, because it may define constants."""
    for node in nodes:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from node.body
        else:
            yield node


def _find_bound_names(node: ast.stmt, code: CodeType) -> set[str]:
    names = {instruction.argval for instruction in dis.Bytecode(code) if instruction.opname == "STORE_NAME"}
    match node:
        case ast.ImportFrom(names=[ast.alias(name="*")]):
            names.add(WILDCARD)
        case ast.Assign(targets=[ast.Subscript(ast.Name(name)) | ast.Attribute(ast.Name(name))]):
            names.add(name)  # For example, CONFIG["scale"] = 0.01.
    return names


def _iter_used_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.Bytecode(code):
        if instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_used_names(constant)
