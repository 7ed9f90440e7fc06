"""The temporal logic as DuckDB macros. The engine runs these scripts, and so can a plain DuckDB."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from tieframe.sql.steps import expand_step_placeholder

# A macro must be created after the macros that it calls.
_SCRIPT_NAMES = (
    *("snapshots", "pairs", "spans", "stays", "persistence", "tie_classes", "conversations"),
    *("node_totals", "significance", "strength", "measures_chain", "strength_chain", "disparity"),
    *("attribute_counts", "activity", "iqr_fences", "z_score_fences", "states", "history", "roles"),
    *("popularity", "conversation_uses", "expertise", "repeats", "transfers", "uptake", "spread", "expertise_chain"),
    *("node_activity", "group_activity", "activity_chain"),
)


@dataclass(frozen=True)
class _Script:
    """The text of one SQL file, with the names of the macros that it creates and calls."""

    text: str
    created_macros: frozenset[str]
    called_macros: frozenset[str]


@cache
def _load_scripts() -> list[_Script]:
    """Read every SQL file, in dependency order."""
    scripts = []
    for name in _SCRIPT_NAMES:
        template = files(__name__).joinpath(f"{name}.sql").read_text(encoding="utf-8")
        text = expand_step_placeholder(name, template)
        created_macros = frozenset(re.findall(r"REPLACE MACRO (\w+)", text))
        called_macros = frozenset(re.findall(r"tf_\w+(?=\()", text))
        scripts.append(_Script(text, created_macros, called_macros))
    return scripts


def build_macro_script() -> str:
    """Return the script that creates every macro.

    >>> "MACRO tf_node_roles" in build_macro_script()
    True
    """
    return "\n".join(script.text for script in _load_scripts())


@cache
def _resolve_script_dependencies(macro_names: frozenset[str]) -> list[str]:
    """Return the scripts that create `macro_names` and all that they call, or every script if a name is unknown."""
    scripts = _load_scripts()
    if macro_names.difference(*(script.created_macros for script in scripts)):
        return [script.text for script in scripts]
    required_scripts: list[str] = []
    for script in reversed(scripts):
        if macro_names & script.created_macros:
            required_scripts.insert(0, script.text)
            macro_names |= script.called_macros
    return required_scripts


def find_required_scripts(query: str) -> list[str]:
    """Return the scripts that `query` requires, in order. One that lists macros, or misspells one, requires all.

    >>> len(find_required_scripts("SELECT 1")), len(find_required_scripts("FROM tf_spans('stays', 'day')"))
    (0, 2)
    """
    return _resolve_script_dependencies(frozenset(re.findall(r"\btf_\w*|duckdb_functions", query.lower())))
