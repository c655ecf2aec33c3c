# Hawser as its users get it. Each test works outside the checkout, and installs nothing on this machine.

foreach(module exports routes fetch manual)
  add_test(NAME package-${module} COMMAND python3 -B -m unittest test_${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND tests package-${module})
endforeach()
add_test(NAME package-conda COMMAND python3 -B -m unittest test_conda CONFIGURATIONS soak
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(package-conda PROPERTIES LABELS soak TIMEOUT 3600 SKIP_REGULAR_EXPRESSION "skipped=1")

set(environment HAWSER=$<TARGET_FILE:hawser-cli> PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli)
set_tests_properties(${tests} package-conda PROPERTIES ENVIRONMENT "${environment}")
