# Built on request only: cmake --build build --target bench-programs
add_custom_target(bench-programs)
foreach(name bare_copy patterns costs crowd remote)
  string(REPLACE _ - program bench-${name})
  add_executable(${program} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(${program} PRIVATE hawser)
  add_dependencies(bench-programs ${program})
endforeach()
