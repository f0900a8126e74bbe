find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd CONFIG REQUIRED)
find_package(Snappy CONFIG REQUIRED)
find_package(AWSSDK CONFIG REQUIRED COMPONENTS s3 sts)
# Arrow already loads all of these, so they add nothing to the time to start.
foreach(part azure-storage-files-datalake azure-storage-blobs azure-storage-common azure-identity azure-core
    google_cloud_cpp_storage google_cloud_cpp_rest_internal google_cloud_cpp_common)
  find_library(CLOUD_${part}_LIBRARY ${part} REQUIRED)
  list(APPEND CLOUD_LIBRARIES ${CLOUD_${part}_LIBRARY})
endforeach()
find_path(JWT_HEADERS jwt-cpp/jwt.h REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_library(ICONV_LIBRARY iconv REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_library(EXPAT_LIBRARY expat REQUIRED)
find_library(KAFKA_LIBRARY rdkafka REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(roaring CONFIG REQUIRED)
find_package(SQLiteCpp CONFIG REQUIRED)
find_package(PostgreSQL REQUIRED)
find_library(MARIADB_LIBRARY mariadb PATH_SUFFIXES mariadb REQUIRED)
find_path(MARIADB_HEADERS mysql.h PATH_SUFFIXES mariadb REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_path(BOOST_HEADERS boost/beast.hpp REQUIRED)
add_library(Boost::headers INTERFACE IMPORTED)
target_include_directories(Boost::headers INTERFACE ${BOOST_HEADERS})
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_library(FLIGHT_LIBRARY arrow_flight REQUIRED)
find_library(FLIGHT_SQL_LIBRARY arrow_flight_sql REQUIRED)
foreach(part grpc++ grpc gpr)
  find_library(GRPC_${part}_LIBRARY ${part} REQUIRED)
  list(APPEND GRPC_LIBRARIES ${GRPC_${part}_LIBRARY})
endforeach()
find_library(THRIFT_LIBRARY thrift REQUIRED)
find_library(SECCOMP_LIBRARY seccomp REQUIRED)
find_library(ORC_LIBRARY orc REQUIRED)
find_package(mimalloc CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(indicators CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_library(EDIT_LIBRARY edit REQUIRED)

# The packaged library has no internal headers, so they come from the source distribution of the same version.
set(DUCKDB_SOURCE_DIR "" CACHE PATH "DuckDB's source tree")
find_library(DUCKDB_LIBRARY duckdb REQUIRED)
add_library(duckdb INTERFACE)
target_link_libraries(duckdb INTERFACE ${DUCKDB_LIBRARY})
target_include_directories(duckdb SYSTEM INTERFACE
  ${DUCKDB_SOURCE_DIR}/src/include
  ${DUCKDB_SOURCE_DIR}/extension/parquet/include
  ${DUCKDB_SOURCE_DIR}/third_party/parquet
  ${DUCKDB_SOURCE_DIR}/third_party/fastpforlib
  ${DUCKDB_SOURCE_DIR}/third_party/utf8proc/include
  ${DUCKDB_SOURCE_DIR}/third_party/fmt/include)
# This copy of Thrift's headers must come before the one that Arrow installs.
function(use_duckdb target)
  target_link_libraries(${target} PRIVATE duckdb)
  target_include_directories(${target} SYSTEM BEFORE PRIVATE ${DUCKDB_SOURCE_DIR}/third_party/thrift)
endfunction()

# scripts/bundle-console makes this.
find_file(CONSOLE_LIBRARIES libraries.js PATHS ${PROJECT_SOURCE_DIR}/build/console NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
