# The linters, for CI and for `uv run pre-commit install`. They come from the project's own
# environment, so their versions stand in one place. Each looks at the whole project.
repos:
  - repo: local
    hooks:
      - &python
        id: ruff-check
        name: ruff check
        entry: uv run ruff check
        language: system
        pass_filenames: false
        files: \.(py|ipynb|md|toml)$
      - <<: *python
        id: ruff-format
        name: ruff format
        entry: uv run ruff format --check
      - &source
        <<: *python
        id: mypy
        name: mypy
        entry: uv run mypy
        files: ^(kernelkit/.*\.py|pyproject\.toml)$
      - <<: *source
        id: import-linter
        name: import-linter
        entry: uv run lint-imports
      - id: typescript
        name: eslint and tsc
        entry: npm --prefix labextension run lint
        language: system
        pass_filenames: false
        files: ^labextension/
