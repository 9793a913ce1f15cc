# What the tests against PyTorch, and the Python linters, need.
name: ddpsim-ci
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.13
  - torchvision
  - transformers=5.17
  - accelerate
  - lightning
  - pytest
  - ruff
  - mypy
  - pip
