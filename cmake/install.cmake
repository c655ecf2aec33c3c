include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Everything that is installed or packaged.
add_custom_target(installable DEPENDS hawser hawser-shared hawser-cli)

set(pc_shared "Requires: libibverbs librdmacm\nRequires.private: fmt\nLibs: -L\${libdir} -lhawser
Libs.private: -lstdc++ -lm -pthread")
# -lhawser would pick the shared library, even after pkg-config --static.
set(pc_static "Requires: libibverbs librdmacm fmt\nLibs: \${libdir}/libhawser.a -lstdc++ -lm -pthread")

function(hawser_write_pc file pc_prefix libdir includedir pc_linking)
  set(base "\${prefix}")
  cmake_path(APPEND base ${libdir} OUTPUT_VARIABLE pc_libdir)
  cmake_path(APPEND base ${includedir} OUTPUT_VARIABLE pc_includedir)
  configure_file(cmake/hawser.pc.in ${file} @ONLY)
endfunction()

# With the build folder in PKG_CONFIG_PATH, this one answers to the name hawser.
hawser_write_pc(hawser-uninstalled.pc ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} include "${pc_static}")

# The rules for one layout. Each of the last three is a list of options for install(), such as a COMPONENT.
function(hawser_install layout libdir zsh_folder library development command)
  set(generated ${PROJECT_BINARY_DIR}/layouts/${layout})

  install(TARGETS hawser-shared EXPORT ${layout} LIBRARY DESTINATION ${libdir} ${library} NAMELINK_SKIP
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(TARGETS hawser-shared LIBRARY DESTINATION ${libdir} ${development} NAMELINK_ONLY)
  install(TARGETS hawser EXPORT ${layout} ARCHIVE DESTINATION ${libdir} ${development}
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/ TYPE INCLUDE ${development})

  install(EXPORT ${layout} FILE hawser-targets.cmake NAMESPACE hawser:: DESTINATION ${libdir}/cmake/hawser
          ${development})
  write_basic_package_version_file(${generated}/hawser-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES cmake/hawser-config.cmake ${generated}/hawser-config-version.cmake
          DESTINATION ${libdir}/cmake/hawser ${development})

  # The prefix is found from the file's own place, so that an installed tree can move.
  cmake_path(APPEND CMAKE_INSTALL_PREFIX ${libdir} pkgconfig OUTPUT_VARIABLE pc_folder)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${pc_folder} OUTPUT_VARIABLE up)
  set(places "\${pcfiledir}/${up}" ${libdir} ${CMAKE_INSTALL_INCLUDEDIR})
  hawser_write_pc(${generated}/hawser.pc ${places} "${pc_shared}")
  hawser_write_pc(${generated}/hawser-static.pc ${places} "${pc_static}")
  install(FILES ${generated}/hawser.pc ${generated}/hawser-static.pc DESTINATION ${libdir}/pkgconfig
          ${development})

  install(TARGETS hawser-cli RUNTIME ${command})
  install(DIRECTORY ${PROJECT_BINARY_DIR}/man/ TYPE MAN ${command})
  set(shells cli/manual/shells)
  set(data ${CMAKE_INSTALL_DATADIR})
  install(FILES ${shells}/hawser.bash DESTINATION ${data}/bash-completion/completions RENAME hawser ${command})
  install(FILES ${shells}/hawser.zsh DESTINATION ${data}/zsh/${zsh_folder} RENAME _hawser ${command})
  install(FILES ${shells}/hawser.fish DESTINATION ${data}/fish/vendor_completions.d ${command})
endfunction()

hawser_install(plain ${CMAKE_INSTALL_LIBDIR} site-functions "" "" "")
install(FILES LICENSE TYPE DOC)
include(cmake/package.cmake)
