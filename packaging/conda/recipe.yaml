# TARN_GIT_URL=URL rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: tarn
  version: 0.1.0

source:
  git: ${{ env.get("TARN_GIT_URL") }}
  branch: ${{ env.get("TARN_GIT_BRANCH", default="main") }}

build:
  number: 0
  skip: not linux64
  script:
    # DuckDB's internal headers are only in its Python source distribution, which is pinned by its hash.
    - >-
      env -u PIP_NO_INDEX -u PIP_NO_BUILD_ISOLATION -u PIP_NO_DEPENDENCIES TARN_TOOLCHAIN=$BUILD_PREFIX
      scripts/install duckdb $SRC_DIR/build/duckdb
    - scripts/bundle-console $SRC_DIR/build/console
    - >-
      cmake -S . -B build/conda -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release
      -DCMAKE_CXX_FLAGS_RELEASE="${{ env.get("TARN_OPTIMISE", default="-O2") }} -DNDEBUG"
      -DCMAKE_PREFIX_PATH=$PREFIX -DDUCKDB_SOURCE_DIR=$SRC_DIR/build/duckdb -DBUILD_TESTING=OFF
    - cmake --build build/conda --parallel $CPU_COUNT --target install

# The versions are those of environment.yml.
requirements:
  build:
    - gxx_linux-64 15.*
    - sysroot_linux-64
    - cmake 4.*
    - ninja
    - nodejs 22.*
    - python 3.12.*
    - pip
  host:
    - libduckdb 1.5.1.*
    - libarrow 23.0.1.*
    - libparquet 23.0.1.*
    - libarrow-flight 23.0.1.*
    - libarrow-flight-sql 23.0.1.*
    - libgrpc
    - libabseil
    - libprotobuf
    - orc 2.3.*
    - aws-sdk-cpp 1.11.*
    - aws-crt-cpp
    - azure-identity-cpp 1.*
    - azure-storage-blobs-cpp 12.*
    - azure-storage-files-datalake-cpp 12.*
    - libgoogle-cloud-storage-devel 3.*
    - sqlitecpp 3.3.*
    - libpq 18.*
    - mariadb-connector-c 3.4.*
    - libcurl 8.*
    - openssl 3.*
    - jwt-cpp 0.7.*
    - libboost-headers 1.91.*
    - prometheus-cpp 1.3.*
    - nlohmann_json 3.12.*
    - simdjson 4.*
    - croaring 4.*
    - xxhash 0.8.*
    - librdkafka 2.*
    - cli11 2.*
    - libedit
    - indicators 2.3.*
    - tomlplusplus 3.*
    - libiconv
    - libzip
    - expat
    - zlib
    - zstd
    - snappy
    - mimalloc 3.*
    - libseccomp 2.*
  run:
    # Tarn uses DuckDB's internal interface, which changes with every release.
    - libduckdb 1.5.1.*

tests:
  - script:
      - tarn sql -f $PREFIX/share/tarn/tour.sql

about:
  summary: An Apache Iceberg lakehouse in one program
  license: Apache-2.0
  license_file: LICENSE
