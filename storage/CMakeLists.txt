add_library(leveret_storage STATIC
  backup.cpp
  blob_store.cpp
  checksum.cpp
  commit_writer.cpp
  data_directory.cpp
  journal.cpp
  key.cpp
  page_format.cpp
  reclaimer.cpp
  rocks_database.cpp
  store.cpp)
target_link_libraries(leveret_storage
  PUBLIC leveret_options Boost::headers Threads::Threads
  PRIVATE fmt::fmt RocksDB::rocksdb-shared)
find_library(ISAL_LIBRARY isal REQUIRED)
target_link_libraries(leveret_storage PRIVATE ${ISAL_LIBRARY})
