find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd CONFIG REQUIRED)
find_package(Snappy CONFIG REQUIRED)
find_package(AWSSDK CONFIG REQUIRED COMPONENTS s3 sts)
find_path(JWT_HEADERS jwt-cpp/jwt.h REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_library(ICONV_LIBRARY iconv REQUIRED)
find_library(KAFKA_LIBRARY rdkafka REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(roaring CONFIG REQUIRED)
find_package(SQLiteCpp CONFIG REQUIRED)
find_package(PostgreSQL REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
find_path(BOOST_HEADERS boost/beast.hpp REQUIRED)
add_library(Boost::headers INTERFACE IMPORTED)
target_include_directories(Boost::headers INTERFACE ${BOOST_HEADERS})
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_library(FLIGHT_LIBRARY arrow_flight REQUIRED)
find_library(FLIGHT_SQL_LIBRARY arrow_flight_sql REQUIRED)
find_library(GRPC_LIBRARY grpc++ REQUIRED)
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
