add_library(leveret_storage STATIC
  backup.cpp
  blob_store.cpp
  checksum.cpp
  commit_writer.cpp
  data_directory.cpp
  database_files.cpp
  journal.cpp
  journal_format.cpp
  key.cpp
  log_check.cpp
  log_reader.cpp
  log_tail.cpp
  manifest.cpp
  page_format.cpp
  reclaimer.cpp
  rocks_database.cpp
  rocks_reader.cpp
  salvage.cpp
  store.cpp
  table_reader.cpp)
target_link_libraries(leveret_storage
  PUBLIC leveret_options Boost::headers Threads::Threads
  PRIVATE fmt::fmt RocksDB::rocksdb-shared)
find_library(ISAL_LIBRARY isal REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
target_link_libraries(leveret_storage PRIVATE ${ISAL_LIBRARY} ${XXHASH_LIBRARY})
