# The console's files are assembled into the program as they are.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js /usr/local/share/javascript/chart.js REQUIRED)
find_file(DAGRE_JS dagre.min.js REQUIRED
  PATHS ${PROJECT_SOURCE_DIR}/build/unpacked/dagre /usr/share/nodejs/dagre/dist /usr/local/share/nodejs/dagre/dist)
file(GLOB console_files CONFIGURE_DEPENDS console/*.html console/*.js console/*.svg console/base/*.js console/pages/*.js
  console/parts/*.js console/styles/*.css console/topology/*.js)
list(APPEND console_files ${CHART_JS} ${DAGRE_JS})
foreach(path IN LISTS console_files)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR}/console ${path})
  if(name MATCHES "^\\.\\./")
    get_filename_component(name ${path} NAME)
  endif()
  string(MAKE_C_IDENTIFIER "console_${name}" symbol)
  string(APPEND embedded "asm(R\"(.pushsection .rodata; ${symbol}: .incbin \"${path}\"; .byte 0; .popsection)\");\n"
    "extern \"C\" const char ${symbol}[];\n")
  string(APPEND entries "{\"${name}\", ${symbol}},")
endforeach()
file(CONFIGURE OUTPUT console_files.cpp CONTENT "#include \"server/http/console_files.h\"\n${embedded}
std::span<const leveret::http::ConsoleFile> leveret::http::console_files() {
  static const ConsoleFile files[]{${entries}};
  return files;
}\n" @ONLY)
add_library(leveret_console STATIC ${CMAKE_CURRENT_BINARY_DIR}/console_files.cpp)
target_link_libraries(leveret_console PRIVATE leveret_options)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/console_files.cpp PROPERTIES OBJECT_DEPENDS "${console_files}")
# A compiler cache would not see that an embedded file has changed.
set_target_properties(leveret_console PROPERTIES
  UNITY_BUILD OFF CXX_COMPILER_LAUNCHER "" EXPORT_COMPILE_COMMANDS OFF INTERPROCEDURAL_OPTIMIZATION OFF)

add_library(leveret_http STATIC
  api/account.cpp
  api/audit.cpp
  api/backup.cpp
  api/bindings.cpp
  api/chosen_messages.cpp
  api/cluster.cpp
  api/connections.cpp
  api/definition_json.cpp
  api/definitions.cpp
  api/delayed.cpp
  api/exchanges.cpp
  api/explain.cpp
  api/failed_jobs.cpp
  api/features.cpp
  api/feeds.cpp
  api/health.cpp
  api/hosts.cpp
  api/job_failure.cpp
  api/last_values.cpp
  api/limits.cpp
  api/message_json.cpp
  api/get_messages.cpp
  api/moves.cpp
  api/nodes.cpp
  api/overview.cpp
  api/parameters.cpp
  api/peeking.cpp
  api/permissions.cpp
  api/policies.cpp
  api/publishing.cpp
  api/queues.cpp
  api/topology.cpp
  api/users.cpp
  call.cpp
  console.cpp
  dead_letter_path.cpp
  dispatch.cpp
  event_stream.cpp
  guard.cpp
  json_text.cpp
  listing.cpp
  metrics.cpp
  node_metrics.cpp
  object_metrics.cpp
  queue_problems.cpp
  routes.cpp
  samples.cpp
  session.cpp
  sites.cpp
  target.cpp
  token.cpp
  totals.cpp
  walks.cpp)
target_link_libraries(leveret_http
  PUBLIC leveret_cluster leveret_core OpenSSL::SSL
  PRIVATE Boost::json Boost::url leveret_console leveret_definitions)
# Nothing here is on the path of a message, and full optimisation would double the time to build it.
target_compile_options(leveret_http PRIVATE -O1)
# GCC 12 takes a lambda in a coroutine's frame for a breach of the one-definition rule when the file is included.
target_compile_options(leveret_http PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
set_source_files_properties(session.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
