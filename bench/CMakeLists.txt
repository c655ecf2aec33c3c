# Built on request only: cmake --build build --target bench-programs
add_custom_target(bench-programs)
foreach(name bare_copy bare_line bare_ring patterns costs crowd remote asio)
  string(REPLACE _ - program bench-${name})
  add_executable(${program} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(${program} PRIVATE hawser)
  add_dependencies(bench-programs ${program})
endforeach()
# Asio 1.22 does not find coroutines under Clang by itself.
target_compile_definitions(bench-asio PRIVATE ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)

file(GLOB device_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/simulated/device/*.cpp)
add_executable(bench-rdma-costs EXCLUDE_FROM_ALL rdma_costs.cpp ${device_sources})
hawser_compile_by_folder(bench-rdma-costs)
target_include_directories(bench-rdma-costs PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench-rdma-costs PRIVATE hawser fmt::fmt)
add_dependencies(bench-programs bench-rdma-costs)
