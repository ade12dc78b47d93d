# scripts/site builds this.
site_name: hetra
site_dir: build/site
strict: true
use_directory_urls: false
hooks: [scripts/site_links.py]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_"]
            separate_signature: true
            show_labels: false
            members_order: source
            merge_init_into_class: true
            inherited_members: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
            show_signature_annotations: true

nav:
  - Contents: index.md
  - Tutorials: [tutorials/regression.md, tutorials/responses.md, tutorials/market.md, tutorials/sites.md]
  - How to:
      - how-to/install.md
      - how-to/formulas.md
      - how-to/tests.md
      - how-to/batches.md
      - how-to/summaries.md
      - how-to/share.md
      - how-to/reuse.md
      - how-to/serve.md
      - how-to/embeddings.md
      - how-to/link.md
      - how-to/gpu.md
      - how-to/mpi.md
      - how-to/from-lme4.md
      - how-to/from-learnware.md
  - Reference:
      - reference/cli.md
      - reference/options.md
      - reference/notes.md
      - reference/python.md
      - reference/python-api.md
      - reference/c-cpp.md
      - reference/tables.md
      - reference/models.md
      - reference/files.md
      - reference/licences.md
  - Method notes:
      - methods/subgroups.md
      - methods/mixed-models.md
      - methods/specifications.md
      - methods/search.md
      - methods/reuse.md
      - methods/back-ends.md
      - methods/papers.md
  - performance.md
  - glossary.md
  - contributing.md
