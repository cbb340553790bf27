site_name: erased
site_dir: build-docs
strict: true
hooks: [tools/reference.py]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
markdown_extensions: [{pymdownx.highlight: {noclasses: true}}, pymdownx.superfences]
extra_css: [tables.css]
nav:
  - Overview: index.md
  - Tutorials:
      - Speed up NumPy code: numpy-tutorial.md
      - Build a runtime: runtime-tutorial.md
  - Manual: [fuse.md, programs.md, ops.md, plans.md, indexing.md, pytorch.md, embedding.md, numerics.md]
  - Reference: [reference/erased.md, reference/ops.md]
  - Project:
      [installing.md, performance.md, guarantees.md, changelog.md, design.md, contributing.md]
