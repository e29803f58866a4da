add_library(leveret_cluster STATIC
  commands.cpp
  coordinator.cpp
  follower.cpp
  follower_link.cpp
  key_log.cpp
  leader.cpp
  messages.cpp
  node.cpp
  replica.cpp
  transactions.cpp
  transfer.cpp)
target_link_libraries(leveret_cluster PUBLIC leveret_storage fmt::fmt PRIVATE Boost::json)
# This runs once for each commit, and not for each message.
target_compile_options(leveret_cluster PRIVATE -O1)
