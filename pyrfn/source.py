"""A fingerprint of a user's class: of the code that it uses, whatever its comments and layout."""

import ast
import inspect
import sys
import sysconfig
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from pyrfn.files import digest

LIBRARIES = [
    Path(__file__).resolve().parent,
    *(Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")),
]
DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def source_digest(path: str) -> str:
    """Of `package.module:Name`, the definitions that it refers to, and its module's other
    statements. The user's modules that these import count as a whole; libraries do not count."""
    module_name, _, name = path.partition(":")
    found: dict[str, list[str]] = {}
    _collect(import_module(module_name), {name}, module_name.partition(".")[0], found)
    return digest(found)


def _collect(
    module: ModuleType, names: set[str] | None, package: str, found: dict[str, list[str]]
) -> None:
    try:
        statements = ast.parse(inspect.getsource(module)).body
    except (OSError, TypeError):  # compiled, or an empty __init__.py
        return
    used = _used(statements, names) if names else statements
    found[module.__name__] = [ast.unparse(one) for one in used]
    for node in (node for one in used for node in ast.walk(one)):
        for name in _imported(node, module):
            other = sys.modules.get(name)
            if other and name not in found and _is_users(other, package):
                _collect(other, None, package, found)


def _used(statements: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    """All but the definitions that nothing leads to, so that a new class retrains no other."""
    used = [one for one in statements if not isinstance(one, DEFINITIONS) or one.name in names]
    named = {node.id for one in used for node in ast.walk(one) if isinstance(node, ast.Name)}
    return used if named <= names else _used(statements, names | named)


def _imported(node: ast.AST, module: ModuleType) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
        base = resolve_name("." * node.level + (node.module or ""), module.__package__)
        return [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return []


def _is_users(module: ModuleType, package: str) -> bool:
    if not (file := getattr(module, "__file__", None)):
        return False
    in_library = any(Path(file).resolve().is_relative_to(folder) for folder in LIBRARIES)
    return module.__name__.partition(".")[0] == package or not in_library
