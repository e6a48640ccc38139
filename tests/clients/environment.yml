# The workflow managers that the tests drive. scripts/install-clients makes the environment again when this changes.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - dask-jobqueue
  - parsl
  - pycondor
