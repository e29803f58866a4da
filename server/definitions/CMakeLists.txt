add_library(leveret_definitions STATIC
  entry_check.cpp
  errors.cpp
  import.cpp
  json_entry.cpp
  load_definitions.cpp
  parameters.cpp
  parse.cpp)
target_link_libraries(leveret_definitions PUBLIC leveret_core PRIVATE Boost::json)
