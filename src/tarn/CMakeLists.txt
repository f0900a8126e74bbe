# Each top-level folder is one library. It links only those declared above it, and only it sees its PRIVATE dependencies.
function(tarn_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(tarn_${name} STATIC ${sources})
  target_include_directories(tarn_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(tarn_${name} ${ARGN})
  # Most of a file's compile time goes on its headers, so several are compiled as one. The names that a file keeps to
  # itself must therefore differ from those of the other files in its library.
  set_target_properties(tarn_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${TARN_UNITY_FILES})
  if(TARN_SANITIZE AND NOT (TARN_FUZZ AND name MATCHES "^(base|avro|format|records)$"))
    # Under the sanitizers, optimising pays only for the parsers that are fuzzed.
    target_compile_options(tarn_${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
  endif()
  if(name MATCHES "^(engine|sql|output|ingest|migrate|replicate)$")
    use_duckdb(tarn_${name})
    if(NOT name STREQUAL "engine")
      target_precompile_headers(tarn_${name} REUSE_FROM tarn_engine)
    endif()
  elseif(NOT name STREQUAL "base" AND NOT TARN_SANITIZE)
    target_precompile_headers(tarn_${name} REUSE_FROM tarn_base)
  endif()
endfunction()

tarn_layer(base PUBLIC Threads::Threads nlohmann_json::nlohmann_json
  PRIVATE ZLIB::ZLIB zstd::libzstd_shared Snappy::snappy OpenSSL::Crypto $<LINK_ONLY:simdjson::simdjson>)
target_precompile_headers(tarn_base PRIVATE <tarn/base/precompiled.h>)
set_source_files_properties(base/compression.cc PROPERTIES COMPILE_DEFINITIONS ZLIB_CONST)
tarn_layer(net PUBLIC tarn_base PRIVATE CURL::libcurl Boost::headers OpenSSL::SSL)
# GCC misreads the frames of Asio's coroutines.
set_source_files_properties(net/http_server.cc PROPERTIES COMPILE_OPTIONS
  "$<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete;-Wno-maybe-uninitialized>")
tarn_layer(storage PUBLIC tarn_net PRIVATE aws-cpp-sdk-s3 aws-cpp-sdk-sts aws-cpp-sdk-core ${CLOUD_LIBRARIES})
tarn_layer(avro PUBLIC tarn_base)
tarn_layer(format PUBLIC tarn_avro roaring::roaring PRIVATE Boost::headers)
tarn_layer(catalog PUBLIC tarn_format tarn_storage tarn_net PRIVATE SQLiteCpp PostgreSQL::PostgreSQL OpenSSL::Crypto
  ${THRIFT_LIBRARY})
tarn_layer(access PUBLIC tarn_catalog PRIVATE OpenSSL::Crypto)
target_include_directories(tarn_access SYSTEM PRIVATE ${JWT_HEADERS})
tarn_layer(table PUBLIC tarn_catalog)
tarn_layer(parquet PUBLIC tarn_table PRIVATE Parquet::parquet_shared)
tarn_layer(index PUBLIC tarn_table)
tarn_layer(records PUBLIC tarn_parquet
  PRIVATE ZLIB::ZLIB simdjson::simdjson ${ICONV_LIBRARY} ${ZIP_LIBRARY} ${EXPAT_LIBRARY} $<LINK_ONLY:protobuf::libprotobuf>)
tarn_layer(sources PUBLIC tarn_records tarn_index PRIVATE ${KAFKA_LIBRARY})
tarn_layer(capture PUBLIC tarn_format tarn_net
  PRIVATE PostgreSQL::PostgreSQL ${MARIADB_LIBRARY} zstd::libzstd_shared OpenSSL::Crypto ${CMAKE_DL_LIBS})
target_include_directories(tarn_capture SYSTEM PRIVATE ${MARIADB_HEADERS})
tarn_layer(engine PUBLIC tarn_parquet tarn_index PRIVATE ${ORC_LIBRARY})
target_precompile_headers(tarn_engine PRIVATE <tarn/base/precompiled.h> <tarn/engine/duckdb/duckdb.h>)
tarn_layer(interop PUBLIC tarn_engine PRIVATE simdjson::simdjson)
tarn_layer(maintenance PUBLIC tarn_interop)
tarn_layer(backup PUBLIC tarn_maintenance)
# DuckDB's object cache copies a field that it never sets or reads.
set_source_files_properties(engine/readers/cached_rows.cc PROPERTIES COMPILE_OPTIONS
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
tarn_layer(sql PUBLIC tarn_maintenance tarn_records tarn_access)
embed_folder(tarn_sql ${CMAKE_CURRENT_SOURCE_DIR}/sql/postgres postgres_sql.inc */*.sql)
tarn_layer(output PUBLIC tarn_sql)
tarn_layer(ingest PUBLIC tarn_sql tarn_sources)
tarn_layer(migrate PUBLIC tarn_ingest)
tarn_layer(replicate PUBLIC tarn_sql tarn_capture)
tarn_layer(app PUBLIC tarn_output)
tarn_layer(server PUBLIC tarn_index tarn_access PRIVATE prometheus-cpp::core ${SECCOMP_LIBRARY})
embed_folder(tarn_server ${PROJECT_SOURCE_DIR}/console console_files.inc index.html *.js *.css *.svg ${CONSOLE_LIBRARIES})
tarn_layer(worker PUBLIC tarn_ingest tarn_server PRIVATE ${FLIGHT_SQL_LIBRARY} ${FLIGHT_LIBRARY} Arrow::arrow_shared)
tarn_layer(flight PUBLIC tarn_worker PRIVATE ${FLIGHT_SQL_LIBRARY} ${FLIGHT_LIBRARY} ${GRPC_LIBRARIES} Arrow::arrow_shared)
tarn_layer(pgwire PUBLIC tarn_server)
tarn_layer(cli PUBLIC tarn_app tarn_backup tarn_migrate tarn_replicate tarn_flight tarn_pgwire CLI11::CLI11
  PRIVATE indicators::indicators tomlplusplus::tomlplusplus ${EDIT_LIBRARY})

# These configure a library's header, which another file may include first, or have a member of a file-local type.
set_source_files_properties(access/identity/oidc.cc capture/mysql/mysql_connection.cc
  catalog/metastore/thrift_client.cc index/key_run.cc storage/disk_cache.cc storage/s3/s3_client.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(tarn cli/main.cc)
target_link_libraries(tarn PRIVATE tarn_cli mimalloc)
# Half of the time to start goes on finding 90,000 symbols, each in one library after another. These define the most.
if(NOT TARN_SANITIZE)
  target_link_options(tarn PRIVATE LINKER:--push-state,--no-as-needed $<TARGET_LINKER_FILE:mimalloc> ${DUCKDB_LIBRARY}
    ${GRPC_grpc_LIBRARY} -lstdc++ -l:libc.so.6 $<TARGET_LINKER_FILE:protobuf::libprotobuf> ${ORC_LIBRARY}
    $<TARGET_LINKER_FILE:Arrow::arrow_shared> $<TARGET_LINKER_FILE:aws-cpp-sdk-core> $<TARGET_LINKER_FILE:aws-cpp-sdk-s3>
    $<TARGET_LINKER_FILE:OpenSSL::Crypto> $<TARGET_LINKER_FILE:AWS::aws-c-common> LINKER:--pop-state)
endif()

# The library shows only what include/tarn/tarn.h declares.
add_library(tarn_api SHARED api/lakehouse.cc)
set_target_properties(tarn_api PROPERTIES OUTPUT_NAME tarn EXPORT_NAME tarn SOVERSION 0)
target_sources(tarn_api PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include FILES ${PROJECT_SOURCE_DIR}/include/tarn/tarn.h)
target_compile_features(tarn_api INTERFACE cxx_std_17)
target_link_libraries(tarn_api PRIVATE tarn_app Arrow::arrow_shared)
target_link_options(tarn_api PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
