find_package(GTest REQUIRED)

# A test program made of every source file in a folder.
function(hawser_test_program name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE hawser fmt::fmt GTest::gtest ${ARGN})
endfunction()

# Needs an RDMA device, so it runs in the guests.
hawser_test_program(verbs-tests verbs GTest::gtest_main)

hawser_test_program(tcp-tests tcp GTest::gtest_main)
add_test(NAME tcp COMMAND tcp-tests)

hawser_test_program(rdma-tests rdma GTest::gtest_main ${CMAKE_DL_LIBS})

# Takes the place of libibverbs in any program that it is linked with.
file(GLOB simulated_sources CONFIGURE_DEPENDS simulated/device/*.cpp)
add_library(simulated-device OBJECT ${simulated_sources})
target_include_directories(simulated-device PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(simulated-device PRIVATE hawser fmt::fmt)
hawser_test_program(simulated-tests simulated simulated-device GTest::gtest_main)
add_test(NAME simulated COMMAND simulated-tests)
