find_package(OpenSSL REQUIRED)
# Asio 1.22 does not find coroutines under Clang by itself.
add_compile_definitions(ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)

# The manual's examples are built from the page itself.
set(manual ${PROJECT_SOURCE_DIR}/docs/asio.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${manual})
file(READ ${manual} page)
string(REGEX MATCH "```cpp\n([^`]*)```.*## TLS[^{]*```cpp\n(.*)```" examples "${page}")
file(CONFIGURE OUTPUT manual_echo.cpp CONTENT "@CMAKE_MATCH_1@" @ONLY)
file(CONFIGURE OUTPUT manual_tls.hpp CONTENT "@CMAKE_MATCH_2@" @ONLY)

# One unit, as Asio's headers take most of the time.
add_executable(asio-tests stream_test.cpp cancel_test.cpp tls_test.cpp)
set_target_properties(asio-tests PROPERTIES UNITY_BUILD ON)
target_include_directories(asio-tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(asio-tests PRIVATE test-support OpenSSL::SSL)
add_dependencies(native-tests asio-tests)
set(programs asio)

if(NOT HAWSER_SANITIZE)
  add_executable(beast-tests beast_test.cpp)
  target_compile_definitions(beast-tests PRIVATE HAWSER_BOOST_ASIO)
  target_link_libraries(beast-tests PRIVATE test-support)
  list(APPEND programs beast)

  add_executable(asio-example ${CMAKE_CURRENT_BINARY_DIR}/manual_echo.cpp)
  target_link_libraries(asio-example PRIVATE hawser)
  add_test(NAME asio-example COMMAND asio-example)
  set_tests_properties(asio-example PROPERTIES PASS_REGULAR_EXPRESSION "^hello over shm\n$" TIMEOUT 60)
endif()

foreach(program ${programs})
  foreach(transport shm tcp)
    add_test(NAME ${program}-${transport} COMMAND ${program}-tests)
    set_tests_properties(${program}-${transport} PROPERTIES ENVIRONMENT HAWSER_TEST_TRANSPORT=${transport})
  endforeach()
endforeach()
