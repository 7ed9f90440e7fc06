"""The entry point of `python -m tieframe.pipelines.cli`."""

from tieframe.pipelines.cli import main

main()
