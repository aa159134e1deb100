"""Cache fingerprints of everything that affects a score, computed without importing sklearn."""

import ast
import hashlib
import inspect
import json
import re
import secrets
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distributions, packages_distributions, requires, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from cutline.analysis.arrays import Split

# Entry points and presentation code. All other files are hashed, including new or moved ones.
NON_SCORING_PATHS = {"cli.py", "commands", "reporting", "publishing", "templates"}
NON_SCORING_PATHS |= {"examples", "analysis.py", "templates.py"}  # these differ in a wheel
INITIAL_SOURCE_DIGESTS: dict[tuple[Path, ...], str] = {}  # by user source files


def compute_digest(*values: Any) -> str:
    """Return a 32-character hash of nested JSON-serializable `values` and arrays."""
    text = json.dumps(values, sort_keys=True, default=compute_array_digest)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def compute_array_digest(values: Any) -> str:
    array = np.ascontiguousarray(values)
    return f"{array.dtype}{array.shape}{hashlib.sha256(array.view(np.uint8).data).hexdigest()}"


@cache
def get_library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("scikit-learn", "numpy", "scipy")}


def list_scoring_files() -> set[Path]:
    """Return Cutline's source files, except those under NON_SCORING_PATHS."""
    package, analysis = Path(__file__).parents[1], Path(inspect.getfile(Split)).parent
    files = {
        f for f in package.rglob("*.py") if f.relative_to(package).parts[0] not in NON_SCORING_PATHS
    }
    return files | set(analysis.rglob("*.py"))


@cache
def fingerprint_cutline_source() -> str:
    """Return a digest of the scoring source files, identical in a checkout and a wheel."""
    return compute_digest(sorted(file.read_text("utf-8") for file in list_scoring_files()))


def fingerprint_module(module: str, *, is_loaded: bool = False) -> str:
    """Hash the package of `module`: its source files, and its imports or, if installed, RECORD.

    If `is_loaded`, user code has already run and may differ from its source, so return a random
    token that never hits the cache.
    """
    fingerprints: dict[str, Any] = {}
    files: list[Path] = []
    pending = [module.partition(".")[0]]
    if pending == ["__main__"]:
        return secrets.token_hex()  # notebook classes can be redefined at any time
    while pending:
        name = pending.pop()
        if (
            name in fingerprints
            or name in sys.stdlib_module_names
            or name in ("sklearn", "numpy", "scipy")
        ):
            continue
        sources = list_source_files(name)
        if sources is None:
            return secrets.token_hex()
        is_installed = name in get_distributions() and any(
            {"site-packages", "dist-packages"} & set(file.parts) for file in sources
        )
        if is_loaded and sources and not is_installed:
            return secrets.token_hex()
        texts = [file.read_bytes().replace(b"\r\n", b"\n") for file in sources]
        fingerprints[name] = [hashlib.sha256(text).hexdigest() for text in texts]
        files += sources
        if is_installed:
            fingerprints[name] += list_installed_hashes(name)
        else:
            pending += sorted({imported for text in texts for imported in parse_imports(text)})
    digest = compute_digest(fingerprints)
    if files and INITIAL_SOURCE_DIGESTS.setdefault(tuple(files), digest) != digest:
        return secrets.token_hex()  # edited since import: the loaded class may be stale
    return digest


def list_installed_hashes(name: str) -> list[str]:
    """Return the RECORD lines of the package `name` and its direct requirements, which cover
    compiled and data files. Lines that differ between machines are left out.
    """
    providers = get_distributions()[name]
    requirements = {
        re.split(r"[^\w.-]", requirement)[0]
        for provider in providers
        for requirement in requires(provider) or ()
        if "extra" not in requirement.partition(";")[2]
    } - get_library_versions().keys()
    return sorted(
        line
        for distribution_name in {*providers, *requirements}
        for installed in distributions(name=distribution_name)
        for line in (installed.version, *(installed.read_text("RECORD") or "").splitlines())
        if not re.search(r"^\.\./|\.dist-info/|\.pyc,", line)
    )


def list_source_files(name: str) -> list[Path] | None:
    """Return the source files of the module or package `name`, or None if it is in-memory."""
    try:
        spec = find_spec(name)
    except ValueError:
        return None
    if spec and spec.submodule_search_locations:
        directories = spec.submodule_search_locations
        return [file for directory in directories for file in sorted(Path(directory).rglob("*.py"))]
    if spec and spec.origin:
        return [Path(spec.origin)] if Path(spec.origin).is_file() else None
    return []


def parse_imports(source: bytes) -> Iterator[str]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError, ValueError:
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


get_distributions = cache(packages_distributions)
