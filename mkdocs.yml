site_name: minrisk
exclude_docs: /hooks.py
hooks: [docs/hooks.py]
watch: [README.md, examples, src]

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            extensions: ["docs/hooks.py:Dictionaries"]
            filters: ["!^_"]
            inherited_members: true
            line_length: 88
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

# docs/hooks.py adds index.md, examples/, CHANGELOG.md and the reference.
nav:
  - Start:
      - Overview: index.md
      - walkthrough-laboratory.md
      - walkthrough-inspection.md
      - walkthrough-scene.md
      - choosing.md
      - from-scikit-learn.md
      - from-prtools.md
      - textbook.md
      - examples/README.md
  - From a table to a rule:
      - commands.md
      - tables.md
      - audit.md
      - study.md
      - decisions.md
      - report.md
      - rule-files.md
      - scale.md
  - Methods:
      - classifiers.md
      - densities.md
      - linear.md
      - errors.md
      - features.md
      - projections.md
      - clustering.md
      - hierarchies.md
      - mixtures.md
      - theory.md
      - plots.md
  - Images:
      - objects.md
      - scenes.md
      - contours.md
  - The project:
      - limits.md
      - performance.md
      - architecture.md
      - contributing.md
      - CHANGELOG.md
