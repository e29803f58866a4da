cmake_minimum_required(VERSION 3.25)
project(Leveret LANGUAGES CXX)

option(LEVERET_WERROR "Treat compiler warnings as errors" OFF)
option(LEVERET_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LEVERET_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(LEVERET_FUZZ "Build the libFuzzer programs; needs Clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Compiling each library as one unit takes a third of the time, and lets the message path inline across its files.
option(CMAKE_UNITY_BUILD "Compile each target's sources together" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(RocksDB REQUIRED)
find_package(spdlog REQUIRED)
find_package(Threads REQUIRED)
find_path(XXHASH_HEADERS xxhash.h REQUIRED)

add_library(leveret_options INTERFACE)
target_include_directories(leveret_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(leveret_options INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wno-missing-field-initializers -fno-plt
  $<$<BOOL:${LEVERET_WERROR}>:-Werror>)
if(LEVERET_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(leveret_options INTERFACE ${sanitizers} -D_GLIBCXX_ASSERTIONS -DLEVERET_SANITIZE)
  target_link_options(leveret_options INTERFACE ${sanitizers})
  # Under the sanitizers GCC takes an empty std::optional for uninitialised. Other builds keep the warning.
  target_compile_options(leveret_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
if(LEVERET_SANITIZE_THREADS)
  # Asio has a fence beside each of its locks, and GCC warns that the sanitizer does not follow fences.
  target_compile_options(leveret_options INTERFACE -fsanitize=thread $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(leveret_options INTERFACE -fsanitize=thread)
endif()
if(LEVERET_SANITIZE OR LEVERET_SANITIZE_THREADS)
  # Flattening instrumented functions takes most of the build's time, so that attribute is turned into a harmless one.
  target_compile_definitions(leveret_options INTERFACE flatten=hot)
endif()
if(LEVERET_FUZZ)
  target_compile_options(leveret_options INTERFACE -fsanitize=fuzzer-no-link)
endif()

add_subdirectory(common)
add_subdirectory(protocol)
add_subdirectory(storage)
add_subdirectory(server)
add_subdirectory(tools/leveretctl)

# The broker builds without the libraries that these need.
find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_subdirectory(bench)
else()
  message(STATUS "Leaving out bench/: it needs Google Benchmark")
endif()

add_subdirectory(tools/packaging)

find_package(GTest QUIET CONFIG)
find_package(rapidcheck QUIET)
if(TARGET GTest::gmock AND rapidcheck_FOUND)
  enable_testing()
  add_subdirectory(tests)
else()
  message(STATUS "Leaving out tests/: it needs GoogleTest, GoogleMock and RapidCheck")
endif()
