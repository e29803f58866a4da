add_library(leveret_common STATIC base64.cpp config_file.cpp text_file.cpp)
target_link_libraries(leveret_common PUBLIC leveret_options fmt::fmt PRIVATE OpenSSL::Crypto)
