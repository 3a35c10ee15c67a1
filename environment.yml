# All that building wavecast needs, without root:
#   conda env create --file environment.yml && conda activate wavecast && pip install .
name: wavecast
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cmake>=3.22
  - cxx-compiler
  - ninja
  - pip
  - python>=3.10

  # Libraries. pip fetches these too, where the system lacks one. A wheel carries them, so they are
  # releases that need no recent glibc or libstdc++.
  - cli11=2.5.0
  - eigen=3.4.0
  - fmt=11.2.0
  - libsqlite=3.50.4
  - nlohmann_json=3.12.0
  - simdjson=3.13.0
  - zlib=1.3
  - zstd=1.5.7
