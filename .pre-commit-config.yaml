# The hooks use the environment that `make lint` creates, so that they check with the same versions as `make test`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: mypy
        name: mypy
        entry: make --no-print-directory mypy
        language: system
        files: ^(engine|sql|pipelines|data)/.*\.pyi?$
        pass_filenames: false
