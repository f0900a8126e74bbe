# Everything that builds and checks Tarn. `make` installs it.
name: tarn
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx_linux-64=15
  - cmake=4
  - ninja
  - ccache
  - mold
  - clang-tools=22
  - clangxx_impl_linux-64=22  # for the sanitizers, and the headers that clang-tidy needs
  - compiler-rt=22
  - python=3.12
  - pip
  - nanobind=2
  - patchelf
  - wheel
  # Libraries
  - libduckdb=1.5.1
  - libarrow=23.0.1
  - libparquet=23.0.1
  - libarrow-flight-sql=23.0.1
  - orc=2.3
  - aws-sdk-cpp=1.11
  - azure-identity-cpp=1
  - azure-storage-blobs-cpp=12
  - azure-storage-files-datalake-cpp=12
  - libgoogle-cloud-storage=3.3.0  # scripts/install adds its headers
  - sqlitecpp=3.3
  - libpq=18
  - mariadb-connector-c=3.4  # LGPL, where MySQL's own client library is GPL
  - libcurl=8
  - openssl=3
  - jwt-cpp=0.7
  - libboost-headers=1.91
  - prometheus-cpp=1.3
  - nlohmann_json=3.12
  - simdjson=4
  - croaring=4
  - xxhash=0.8
  - librdkafka=2
  - cli11=2
  - libedit
  - indicators=2.3
  - tomlplusplus=3
  - libiconv
  - libzip=1
  - expat=2
  - zlib
  - zstd
  - snappy
  - mimalloc=3
  - libseccomp=2
  # Tests
  - gtest=1.17
