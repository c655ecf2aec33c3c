cmake_minimum_required(VERSION 3.20)
project(hawser VERSION 0.1.0 DESCRIPTION "The speed of RDMA through something as simple as a socket" LANGUAGES CXX)

option(HAWSER_TESTS "Build the tests, which need GoogleTest, Asio, Boost and OpenSSL" OFF)
option(HAWSER_FUZZ "Build the fuzzer alone, which needs Clang and HAWSER_SANITIZE=address,undefined" OFF)
option(HAWSER_ERLANG "Build the Erlang application, which needs Erlang/OTP" OFF)
option(HAWSER_GO "Build the tests and the benchmark of the Go package, which need Go" OFF)
option(HAWSER_WERROR "Treat warnings as errors" OFF)
set(HAWSER_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} top_level)
if(top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
if(top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                    $<$<BOOL:${HAWSER_WERROR}>:-Werror>
                    # GCC 12 warns wrongly about std::string and std::variant when it optimises.
                    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict;-Wno-maybe-uninitialized;-Wno-subobject-linkage>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # It takes a span that is returned by value for a reference.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 19)
  # It objects to the inside of libstdc++ 12's stable_sort.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(HAWSER_SANITIZE)
  add_compile_options(-fsanitize=${HAWSER_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${HAWSER_SANITIZE})
endif()
if(HAWSER_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link
                      -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/uncovered.txt)
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HAWSER_RDMA REQUIRED IMPORTED_TARGET libibverbs librdmacm)
find_path(HAWSER_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Standard headers take most of a file's compile time, so the files of a folder are compiled as one.
function(hawser_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(hawser-objects OBJECT ${library_sources})
hawser_compile_by_folder(hawser-objects)
# With the methods that they call, which can then be inlined.
set_source_files_properties(src/c/messages.cpp PROPERTIES UNITY_GROUP connection)
# It runs over whole messages, so it is optimised in every kind of build.
set_source_files_properties(src/os/hash.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=address,undefined,thread")
target_compile_options(hawser-objects PRIVATE -fno-semantic-interposition)
target_compile_definitions(hawser-objects PRIVATE HAWSER_VERSION="${PROJECT_VERSION}")
target_include_directories(hawser-objects PRIVATE src include)
target_include_directories(hawser-objects SYSTEM PRIVATE ${HAWSER_XXHASH_INCLUDE_DIR})
target_link_libraries(hawser-objects PRIVATE PkgConfig::HAWSER_RDMA Threads::Threads fmt::fmt)
set_target_properties(hawser-objects PROPERTIES VISIBILITY_INLINES_HIDDEN ON CXX_VISIBILITY_PRESET default)
include(cmake/libraries.cmake)

# A project that includes this one gets the library alone.
if(NOT top_level)
  return()
endif()

add_subdirectory(cli)
add_subdirectory(bench)
add_subdirectory(examples)
include(cmake/install.cmake)

if(HAWSER_TESTS OR HAWSER_FUZZ)
  enable_testing()
  add_subdirectory(tests/fuzz)
endif()
if(HAWSER_TESTS)
  add_subdirectory(tests)
endif()
if(HAWSER_GO AND NOT HAWSER_SANITIZE)
  add_subdirectory(bindings/go)
endif()
if(HAWSER_ERLANG AND NOT HAWSER_SANITIZE)
  add_subdirectory(bindings/erlang)
endif()
