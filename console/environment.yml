# What bundles the console's libraries. `make` installs it.
name: tarn-console
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=22
