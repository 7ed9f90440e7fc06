"""Coverage-guided fuzzing of the readers: any bytes must produce a network or a TieframeError.

Run `pip install atheris`, then `python -m tests.support.fuzz_readers -max_total_time=300`.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tieframe"]):
    import tieframe.ingest.pipeline  # noqa: F401
    from tieframe.api import read
    from tieframe.core.errors import TieframeError

from tests.unit.ingest.test_format_readers import FUZZ_CORPUS
from tests.unit.ingest.test_table_readers import TABLE_VARIANTS

with tempfile.TemporaryDirectory() as directory:
    corpus_directory = Path(directory) / "corpus"
    input_path = Path(directory) / "input"
    corpus_directory.mkdir()
    for index, seed_input in enumerate([*FUZZ_CORPUS, *TABLE_VARIANTS.values()]):
        (corpus_directory / str(index)).write_bytes(
            seed_input if isinstance(seed_input, bytes) else seed_input.encode()
        )

    def read_fuzz_input(content):
        input_path.write_bytes(content)
        with contextlib.suppress(TieframeError):
            read(input_path)

    atheris.Setup([*sys.argv, str(corpus_directory)], read_fuzz_input)
    atheris.Fuzz()
