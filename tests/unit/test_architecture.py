"""The rules of docs/architecture.md, checked on the source, and the examples in docstrings."""

import ast
import doctest
import importlib
import pkgutil
import re
import tomllib
from graphlib import CycleError, TopologicalSorter
from importlib.metadata import packages_distributions
from sys import stdlib_module_names

import pytest

import tieframe
from tests.support.helpers import REPOSITORY_ROOT
from tieframe import api

# A package imports only from those before it.
LAYERS = "core sql kernels runtime graphs model ingest results methods api data pipelines __init__".split()  # noqa: SIM905
SOURCE_PATHS = {
    tuple(part for part in path.relative_to(REPOSITORY_ROOT).with_suffix("").parts if part != "engine"): path
    for directory in ("engine", "sql", "pipelines", "data")
    for path in (REPOSITORY_ROOT / directory).rglob("*.py")
}
METHOD_NAMES = {method.name for method in api.METHODS}
METHOD_PROTOCOL_MODULE = ("core", "method")


def parse_source(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def iter_imported_names(tree):
    """Yield every dotted name that `tree` imports, including inside functions and for type checkers."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"relative import of {node.module}"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def iter_imported_modules(module):
    """Yield the keys of SOURCE_PATHS that `module` imports."""
    tree = parse_source(SOURCE_PATHS[module])
    if module == METHOD_PROTOCOL_MODULE:
        # The protocol's annotations name types of later layers. Its run-time imports are checked like any others.
        tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING:")]
    for package, *parts in (name.split(".") for name in iter_imported_names(tree)):
        if package == "tieframe":
            prefixes = (tuple(parts[:length]) for length in range(len(parts), -1, -1))
            candidates = (candidate for prefix in prefixes for candidate in (prefix, (*prefix, "__init__")))
            yield next(candidate for candidate in candidates if candidate in SOURCE_PATHS)


def find_import_cycle(edges):
    """Return a cycle at any level: an import links the two modules or packages at which its ends' paths diverge."""
    sorter = TopologicalSorter()
    for importer, imported in edges:
        if importer != imported:
            pairs = enumerate(zip(importer, imported, strict=False))
            depth = 1 + next(index for index, (left, right) in pairs if left != right)
            sorter.add(importer[:depth], imported[:depth])
    try:
        sorter.prepare()
    except CycleError as error:
        return error.args[1]


IMPORT_EDGES = [(module, imported) for module in SOURCE_PATHS for imported in iter_imported_modules(module)]


def test_imports_have_no_cycle_at_any_level():
    assert find_import_cycle(IMPORT_EDGES) is None


@pytest.mark.parametrize(
    "edge",
    [
        (("results", "summary"), ("results", "results")),
        (("methods", "ties", "compute"), ("methods", "communities", "compute")),
        (("core", "errors"), ("kernels", "keys")),
    ],
)
def test_find_import_cycle_detects_modules_methods_and_packages(edge):
    assert find_import_cycle([*IMPORT_EDGES, edge, (("kernels", "arrays"), ("core", "paths"))])


def test_imports_follow_layer_order():
    assert [edge for edge in IMPORT_EDGES if LAYERS.index(edge[1][0]) > LAYERS.index(edge[0][0])] == []


def test_methods_import_only_declarations_and_outputs_of_other_methods():
    violations = [
        (importer, imported)
        for importer, imported in IMPORT_EDGES
        if importer[0] == imported[0] == "methods" and imported[1] in METHOD_NAMES and importer[1] != imported[1]
        if importer[1] not in METHOD_NAMES or imported[2] not in ("__init__", "outputs")
    ]
    assert violations == []


def test_methods_index_results_by_table_key():
    bare_access = re.compile(r"""results\[["']|["'] (not )?in (\w+\.)*results\b""")
    method_paths = [path for module, path in SOURCE_PATHS.items() if module[0] == "methods"]
    assert [path for path in method_paths if bare_access.search(path.read_text(encoding="utf-8"))] == []


def test_engine_root_has_only_the_api():
    assert {path.name for path in (REPOSITORY_ROOT / "engine").glob("*.py")} == {"__init__.py", "api.py"}


def test_results_package_names_no_method():
    method_words = METHOD_NAMES | {str(key) for method in api.METHODS for key in method.table_keys}
    method_words -= {"events", "attributes"}  # These two are also among the counts of the input.
    for path in (REPOSITORY_ROOT / "engine" / "results").glob("*.py"):
        constants = {node.value for node in ast.walk(parse_source(path)) if isinstance(node, ast.Constant)}
        if path.name == "layout.py":
            constants.discard("strength")  # A parameter of Vega's forces.
        assert not constants & method_words, path


def test_igraph_is_imported_by_two_modules():
    importers = {module for module, path in SOURCE_PATHS.items() if "igraph" in iter_imported_names(parse_source(path))}
    assert importers == {("graphs", "graph"), ("results", "graph")}


def test_imported_packages_are_declared_dependencies():
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", requirement)[0] for requirement in project["dependencies"]}
    trees = map(parse_source, SOURCE_PATHS.values())
    imported = {name.partition(".")[0] for tree in trees for name in iter_imported_names(tree)}
    required = imported - stdlib_module_names - {"tieframe", "distributed", "networkx"}  # The last two are extras.
    distributions = packages_distributions()
    assert {distributions[name][0].lower().replace("_", "-") for name in required} <= declared


def collect_doctests():
    """Return every docstring with examples. A method's class and its function share theirs, which is returned once."""
    submodules = pkgutil.walk_packages(tieframe.__path__, "tieframe.")
    module_names = ["tieframe", *(module.name for module in submodules if "__main__" not in module.name)]
    doctests = (test for name in module_names for test in doctest.DocTestFinder().find(importlib.import_module(name)))
    return list(
        {tuple(example.source for example in test.examples): test for test in doctests if test.examples}.values()
    )


@pytest.mark.parametrize("example", collect_doctests(), ids=lambda example: example.name)
def test_docstring_example_passes(example):
    assert doctest.DocTestRunner().run(example).failed == 0
