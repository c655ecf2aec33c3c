# One libFuzzer program for every parser. A build without HAWSER_FUZZ only shows its sources to the linters.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(fuzz-targets OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(fuzz-targets PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src
                                               ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(fuzz-targets PUBLIC hawser fmt::fmt)
if(NOT HAWSER_FUZZ)
  return()
endif()
hawser_compile_by_folder(fuzz-targets)

set(cli ${PROJECT_SOURCE_DIR}/cli)
file(GLOB cli_sources CONFIGURE_DEPENDS ${cli}/perf/protocol/*.cpp)
add_executable(fuzz ${cli_sources} ${cli}/perf/settings.cpp ${cli}/common/descriptor.cpp ${cli}/common/print.cpp
                    ${cli}/common/quantity.cpp)
set_target_properties(fuzz PROPERTIES UNITY_BUILD ON)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer -Wl,--wrap=connect)

# In place of real devices, which would send packets wherever a made-up hello points.
file(GLOB device_sources CONFIGURE_DEPENDS ../simulated/device/*.cpp)
add_library(fuzz-device OBJECT ${device_sources})
target_compile_options(fuzz-device PRIVATE -fno-sanitize=undefined)
target_link_libraries(fuzz-device PRIVATE fuzz-targets)
target_link_libraries(fuzz PRIVATE fuzz-targets fuzz-device)

set(HAWSER_FUZZ_SECONDS 2 CACHE STRING "How long each target is fuzzed")
math(EXPR limit "${HAWSER_FUZZ_SECONDS} + 300")
foreach(target hello-server hello-client records frames rings handles text perf-control)
  set(corpus ${PROJECT_BINARY_DIR}/corpus/${target})
  # The entropic schedule would take three quarters of the time.
  add_test(NAME fuzz-${target}
           COMMAND fuzz -max_total_time=${HAWSER_FUZZ_SECONDS} -timeout=30 -entropic=0 -print_funcs=0
                   -max_len=1500 -len_control=0
                   -artifact_prefix=${PROJECT_BINARY_DIR}/${target}- ${corpus})
  set(environment HAWSER_FUZZ_TARGET=${target} HAWSER_FUZZ_SEEDS=${corpus} ASAN_OPTIONS=allow_addr2line=1)
  set_tests_properties(fuzz-${target} PROPERTIES TIMEOUT ${limit} ENVIRONMENT "${environment}")
endforeach()
