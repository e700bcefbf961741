# For Dagster's own commands, run from this checkout. `devtempo up` needs no workspace file.
load_from:
  - python_module: devtempo_assets.definitions
