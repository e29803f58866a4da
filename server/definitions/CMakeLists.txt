add_library(leveret_definitions STATIC import.cpp json_entry.cpp parse.cpp)
target_link_libraries(leveret_definitions PUBLIC leveret_core PRIVATE Boost::json)
