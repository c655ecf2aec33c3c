include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hawser)

install(TARGETS hawser EXPORT hawser-targets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT hawser-targets NAMESPACE hawser:: DESTINATION ${package_folder})
write_basic_package_version_file(hawser-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/hawser-config.cmake ${PROJECT_BINARY_DIR}/hawser-config-version.cmake
        DESTINATION ${package_folder})
