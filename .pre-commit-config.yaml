# Run `pre-commit install` once, with .venv active. The hooks use that environment's tools, so they
# agree with `make lint` and download nothing.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types: [python]
      - id: jupytext
        name: write the lessons' notebooks
        entry: jupytext --quiet --to ipynb --update
        language: system
        files: ^docs/lessons/[0-9].*\.md$
