"""Every imported package is declared, because an upgrade can remove a transitive dependency."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
FIRST_PARTY_PACKAGES = ("cutline", "analysis", "templates")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def parse_package_names(requirements):
    return {
        re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")
        for requirement in requirements
    }


def iter_imported_modules():
    """Yield the top-level name of every import, including those inside functions."""
    for file in (
        file for directory in FIRST_PARTY_PACKAGES for file in (ROOT / directory).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.split(".")[0]


def test_imported_packages_declared():
    declared = parse_package_names(
        PROJECT["dependencies"] + PROJECT["optional-dependencies"]["cluster"]
    )
    providers = packages_distributions()
    third_party = set(iter_imported_modules()) - sys.stdlib_module_names - set(FIRST_PARTY_PACKAGES)
    assert "numpy" in third_party
    assert {
        name for name in third_party if not parse_package_names(providers.get(name, [])) & declared
    } == set()


def test_declared_packages_pinned_in_constraints():
    lines = (ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()
    assert parse_package_names(PROJECT["dependencies"]) <= parse_package_names(
        line for line in lines if "==" in line
    )
