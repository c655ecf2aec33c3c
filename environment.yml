# All that building and running Hawser needs, without root and on any distribution. See docs/install.md.
name: hawser
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.20
  - make
  - ninja
  - pkg-config
  - fmt >=9
  - nlohmann_json
  - rdma-core
  - xxhash
variables:
  # The Makefile then asks apt for nothing.
  HAWSER_INSTALL: "no"
