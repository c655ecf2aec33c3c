# The manual pages, in man/ of the build folder. The program writes its own from its help.

# The variables of hawser(7) come from the guide's table of options.
set(guide ${PROJECT_SOURCE_DIR}/docs/guide.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide})
file(STRINGS ${guide} rows REGEX "^\\|[^|]*\\| `HAWSER_")
set(variables)
foreach(row IN LISTS rows)
  string(REPLACE ` "" row "${row}")
  string(REGEX REPLACE "^\\|[^|]*\\| ([^|]*) \\| ([^|]*) \\| ([^|]*[^|.])\\.? \\|$" ".TP\n.B \\1\n\\3. Default: \\2.\n" row
                       "${row}")
  string(APPEND variables "${row}")
endforeach()
string(STRIP "${variables}" variables)
configure_file(manual/hawser.7.in ${PROJECT_BINARY_DIR}/man/man7/hawser.7 @ONLY)

# A program built for another machine cannot run here.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
add_custom_command(TARGET hawser-cli POST_BUILD COMMAND hawser-cli --write-manual ${PROJECT_BINARY_DIR}/man/man1)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/man/man1)
