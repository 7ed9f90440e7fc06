"""Regeneration of the bundled samples: `python -m tieframe.data DIRECTORY`."""

import sys
from pathlib import Path

import polars as pl

from tieframe.data import demo, generators, sample


def write_samples(output_directory: Path) -> None:
    """Generate every sample, and write its events and its ground truth as two CSV files."""
    output_directory.mkdir(parents=True, exist_ok=True)
    datasets = {
        "papers": generators.generate_coauthorship(),
        "answers": generators.generate_qa_posts(post_count=2500),
        "stays": generators.generate_campus_stays(node_count=80, day_count=21),
        "demo": demo.generate_demo_dataset(seed=10),
    }
    for name, dataset in datasets.items():
        events = dataset.events.with_columns(pl.col(pl.List(pl.String)).list.join("; "))
        events.write_csv(output_directory / sample(name).name, datetime_format="%Y-%m-%d %H:%M:%S")
        dataset.truth.write_csv(output_directory / sample(f"{name}_truth").name)


if __name__ == "__main__":
    write_samples(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
