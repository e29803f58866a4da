add_library(leveret_protocol STATIC buffer.cpp error.cpp field_table.cpp field_writer.cpp properties.cpp)
target_link_libraries(leveret_protocol PUBLIC leveret_options Boost::headers fmt::fmt)
