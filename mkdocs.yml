site_name: gridfolk
site_description: A fast, repeatable laboratory for multi-agent reinforcement learning on grids
# Pages then link to each other's files, so the site also opens from a folder.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: {noclasses: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Worlds:
      - worlds/foraging.md
      - worlds/predator-prey.md
      - worlds/chemistry.md
      - worlds/economy.md
      - worlds/warehouse.md
      - worlds/dilemmas.md
  - How to:
      - how-to/choose-who-plays.md
      - how-to/write-a-reward.md
      - how-to/write-a-scenario.md
      - how-to/write-a-component.md
      - how-to/write-a-world.md
      - how-to/write-a-learner.md
  - Reference:
      - experiments.md
      - replay.md
      - rewards.md
      - compiling.md
      - objectives.md
      - learners.md
      - sweeps.md
      - chemistry-suite.md
      - adapters.md
      - moving-over.md
      - performance.md
      - limits.md
      - api.md
  - Help:
      - troubleshooting.md
      - glossary.md
      - architecture.md
