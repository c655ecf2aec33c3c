# Run by cpack on the staged files. Debian keeps manual pages and changelogs compressed.
if(CPACK_GENERATOR STREQUAL DEB)
  set(stage ${CPACK_TEMPORARY_DIRECTORY})
  file(GLOB documents ${stage}/*/usr/share/man/man?/* ${stage}/*/usr/share/doc/*/changelog)
  execute_process(COMMAND gzip -9n ${documents} COMMAND_ERROR_IS_FATAL ANY)
endif()
