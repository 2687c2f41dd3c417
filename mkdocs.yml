site_name: bayeval
site_description: Fit Bayesian regressions and find out whether to trust them.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/snippets.py
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, toc.integrate]
markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
  - toc:
      permalink: true
      toc_depth: 3
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            docstring_section_style: list
            docstring_options:
              warn_unknown_params: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start: index.md
  - Tasks:
      - evaluate.md
      - families.md
      - priors.md
      - weekday.md
      - forecasting.md
      - counts-and-classes.md
      - hierarchical.md
      - effects.md
      - cross-validation.md
      - other-models.md
      - conjugate.md
      - engines.md
      - saving.md
  - Reference:
      - coming-from-r.md
      - formulas-and-data.md
      - definitions.md
      - limits.md
      - api.md
  - The project:
      - performance.md
      - validation.md
      - architecture.md
      - Changelog: changelog.md
