"""Small synthetic samples with ground truth. No person, paper or location in them is real."""

from pathlib import Path

SAMPLES = ("papers", "answers", "stays", "demo")


def sample(name: str) -> Path:
    """Return the path of a bundled CSV file.

    Args:
        name: One of `SAMPLES`, or such a name with the suffix `_truth` for its planted groups.

    Raises:
        ValueError: If there is no such sample.

    >>> sample("papers").name
    'synthetic_papers.csv'
    """
    if name.removesuffix("_truth") not in SAMPLES:
        raise ValueError(f"unknown sample name {name!r}. Expected one of {', '.join(SAMPLES)}.")
    return Path(__file__).with_name(f"synthetic_{name}.csv")
