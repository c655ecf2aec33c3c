# Users build the package with the go command. This builds its tests and its benchmark against this tree.
find_program(HAWSER_GO_COMMAND go REQUIRED)
set(go ${CMAKE_COMMAND} -E env "PKG_CONFIG_PATH=${PROJECT_BINARY_DIR}:$ENV{PKG_CONFIG_PATH}"
       GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/cache GOPROXY=off GOFLAGS=-buildvcs=false ${HAWSER_GO_COMMAND})
file(GLOB package_sources CONFIGURE_DEPENDS *.go *.c *.h)

# Runs `go ARGUMENTS -o PROGRAM` in a module's folder.
function(hawser_go_program program folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.go ${folder}/go.mod)
  set(path ${PROJECT_BINARY_DIR}/${program})
  # Go does not notice a changed library, and would keep the old program.
  add_custom_command(OUTPUT ${path} WORKING_DIRECTORY ${folder} DEPENDS hawser ${package_sources} ${sources}
                     COMMAND ${CMAKE_COMMAND} -E rm -f ${path} COMMAND ${go} ${ARGN} -o ${path} VERBATIM)
  add_custom_target(${program}-program DEPENDS ${path})
endfunction()

hawser_go_program(bench-go ${PROJECT_SOURCE_DIR}/bench/go build)
add_dependencies(bench-programs bench-go-program)
if(NOT HAWSER_TESTS)
  return()
endif()

hawser_go_program(go-tests ${CMAKE_CURRENT_SOURCE_DIR}/test test -c -vet=off -ldflags=-w)
hawser_go_program(go-race-tests ${CMAKE_CURRENT_SOURCE_DIR}/test test -c -vet=off -ldflags=-w -race)
add_custom_target(go-test-programs ALL)
add_dependencies(go-test-programs go-tests-program go-race-tests-program)
foreach(transport shm tcp)
  add_test(NAME go-${transport} COMMAND ${PROJECT_BINARY_DIR}/go-tests -test.timeout=2m)
  add_test(NAME go-race-${transport} COMMAND ${PROJECT_BINARY_DIR}/go-race-tests -test.timeout=2m)
  set_tests_properties(go-${transport} go-race-${transport} PROPERTIES ENVIRONMENT HAWSER_TEST_TRANSPORT=${transport})
endforeach()
add_test(NAME go-example COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/test/example ${go})
