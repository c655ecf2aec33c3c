find_package(GTest REQUIRED)

# Test code is not optimised, which would take longer than running it.
add_compile_options(-O0)
# The same for libraries and programs, so that they can share one precompiled header.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test-support STATIC ${support_sources})
target_include_directories(test-support PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test-support PUBLIC hawser fmt::fmt GTest::gtest)
target_precompile_headers(test-support PRIVATE support/suite.hpp)
set_source_files_properties(support/traffic.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

# A test program made of every source file in a folder.
function(hawser_test_program name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test-support ${ARGN})
endfunction()

# Tests that need no RDMA device. These also run under the sanitizers.

hawser_test_program(unit-tests unit GTest::gtest_main)
target_precompile_headers(unit-tests REUSE_FROM test-support)
add_test(NAME unit COMMAND unit-tests)

hawser_test_program(tcp-tests tcp GTest::gtest_main)
add_test(NAME tcp COMMAND tcp-tests)

# Takes the place of libibverbs in any program that it is linked with.
file(GLOB simulated_sources CONFIGURE_DEPENDS simulated/device/*.cpp)
add_library(simulated-device OBJECT ${simulated_sources})
target_include_directories(simulated-device PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(simulated-device PRIVATE hawser fmt::fmt)
hawser_test_program(simulated-tests simulated simulated-device GTest::gtest_main)
add_test(NAME simulated COMMAND simulated-tests)

file(GLOB conformance_sources CONFIGURE_DEPENDS conformance/*.cpp)
add_library(conformance-objects OBJECT ${conformance_sources})
target_link_libraries(conformance-objects PUBLIC test-support)
target_precompile_headers(conformance-objects REUSE_FROM test-support)
add_executable(conformance)
target_link_libraries(conformance PRIVATE conformance-objects)
add_executable(conformance-simulated)
target_link_libraries(conformance-simulated PRIVATE conformance-objects simulated-device)
foreach(transport shm tcp)
  add_test(NAME conformance-${transport}
           COMMAND ${CMAKE_COMMAND} -E env HAWSER_TEST_TRANSPORT=${transport} $<TARGET_FILE:conformance>)
endforeach()
# The simulated device joins no two processes, and allocates as it works.
add_test(NAME conformance-simulated COMMAND conformance-simulated --gtest_filter=-Process*:Costs.NoAllocation*)
set_tests_properties(conformance-simulated PROPERTIES
                     ENVIRONMENT "HAWSER_TEST_TRANSPORT=rdma;HAWSER_TEST_FABRIC=InfiniBand")

# The second simulated device has no memory windows.
add_test(NAME conformance-simulated-no-windows
         COMMAND conformance-simulated --gtest_filter=Bulk*:Withdrawing*:Remote*:Atomics*:Grants*:Pinning*-*Gibibytes)
set_tests_properties(conformance-simulated-no-windows PROPERTIES
                     ENVIRONMENT "HAWSER_TEST_TRANSPORT=rdma;HAWSER_DEVICE=sim1")

hawser_test_program(fault-tests faults ${CMAKE_DL_LIBS})
set_target_properties(fault-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
foreach(transport shm tcp)
  add_test(NAME faults-${transport} COMMAND fault-tests)
  set_tests_properties(faults-${transport} PROPERTIES ENVIRONMENT HAWSER_TEST_TRANSPORT=${transport} LABELS soak)
endforeach()

hawser_test_program(peers-tests peers simulated-device)
target_precompile_headers(peers-tests REUSE_FROM test-support)
set_target_properties(peers-tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
foreach(suites Shm Tcp Rdma)
  string(TOLOWER ${suites} transport)
  add_test(NAME peers-${transport} COMMAND peers-tests --gtest_filter=Any*:${suites}*)
  set_tests_properties(peers-${transport} PROPERTIES ENVIRONMENT HAWSER_TEST_TRANSPORT=${transport} LABELS soak)
endforeach()

add_custom_target(native-tests DEPENDS fault-tests peers-tests unit-tests tcp-tests simulated-tests
                                       conformance conformance-simulated)
enable_language(C)
add_subdirectory(c)
add_subdirectory(asio)

# It has one real thread, so ThreadSanitizer has nothing to see.
if(NOT HAWSER_SANITIZE STREQUAL thread)
  add_subdirectory(simulated/seeded)
endif()
if(HAWSER_SANITIZE)
  return()
endif()

add_subdirectory(plugin)

# The model of sleeping and waking in shared memory holds, and fails without any one of its precautions.
add_test(NAME model COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/model/verify)
foreach(precaution ANNOUNCE_FENCE ANNOUNCE_WHEN_FULL WRITER_ARM_FENCE REPORT_FENCE READER_ARM_FENCE MEMBARRIER)
  add_test(NAME model-without-${precaution} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/model/verify ${precaution})
endforeach()

# Tests in emulated guests. Their names all hold "guest", so `ctest -E guest` leaves them out.

hawser_test_program(verbs-tests verbs GTest::gtest_main)
hawser_test_program(rdma-tests rdma GTest::gtest_main ${CMAKE_DL_LIBS})
set(also_on_rxe "&& export HAWSER_TEST_TRANSPORT=rdma HAWSER_TEST_EMULATED=1 HAWSER_TEST_HOST=192.168.77.1 && \
                 '$<TARGET_FILE:asio-tests>' && '$<TARGET_FILE:beast-tests>'")
foreach(device rxe siw)
  set(go_tests "")
  if(HAWSER_GO AND device STREQUAL rxe)
    set(go_tests " && HAWSER_TEST_TRANSPORT=rdma HAWSER_TEST_EMULATED=1 HAWSER_TEST_HOST=192.168.77.1 \
                  '${PROJECT_BINARY_DIR}/go-tests'")
  endif()
  add_test(NAME link-${device}-guest COMMAND ${PROJECT_SOURCE_DIR}/tools/rdma-guests ${device}
                                             "'$<TARGET_FILE:verbs-tests>' && '$<TARGET_FILE:rdma-tests>' && \
                                              HAWSER_TEST_TRANSPORT=rdma '$<TARGET_FILE:c-tests>' ${also_on_${device}}${go_tests}")
  set(in_guests ${CMAKE_CURRENT_SOURCE_DIR}/conformance/in-guests $<TARGET_FILE:conformance> ${device})
  add_test(NAME conformance-${device}-guest COMMAND ${in_guests} 1)
  add_test(NAME conformance-${device}-two-guests COMMAND ${in_guests} 2)
  add_test(NAME faults-${device}-guest
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/conformance/in-guests $<TARGET_FILE:fault-tests> ${device} 1 *)
endforeach()

hawser_test_program(fabric-tests fabric)
target_precompile_headers(fabric-tests REUSE_FROM test-support)
set(in_guests ${CMAKE_CURRENT_SOURCE_DIR}/conformance/in-guests $<TARGET_FILE:fabric-tests>)
add_test(NAME fabric-rxe-two-guests COMMAND ${in_guests} rxe 2 *)
add_test(NAME fabric-siw-tcp-two-guests
         COMMAND ${in_guests} siw 2 * "-*Rdma* HAWSER_TEST_TRANSPORT=tcp HAWSER_TEST_FABRIC=")
set_tests_properties(fabric-rxe-two-guests fabric-siw-tcp-two-guests PROPERTIES LABELS soak)

# The hawser program, driven as a user would. One test for each file, so that they can run side by side.
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py cli/guest_*.py)
foreach(file ${cli_tests})
  cmake_path(GET file STEM module)
  add_test(NAME cli-${module} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cli
           COMMAND ${CMAKE_COMMAND} -E env HAWSER=$<TARGET_FILE:hawser-cli> python3 -B -m unittest ${module})
endforeach()

add_subdirectory(package)
