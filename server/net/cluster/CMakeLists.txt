add_library(leveret_member STATIC
  credentials.cpp
  directory_disk.cpp
  etcd_client.cpp
  etcd_json.cpp
  local_users.cpp
  member.cpp
  node_protocol.cpp
  relays.cpp
  socket_link.cpp
  stream_io.cpp)
target_link_libraries(leveret_member PUBLIC leveret_net leveret_cluster PRIVATE Boost::json Boost::url leveret_definitions)
# This runs once for each commit or each read, and not for each message. The warning is as false here as in http.
target_compile_options(leveret_member PRIVATE -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
