# What cpack makes: a tarball of all that `cmake --install` installs, and three Debian packages.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME hawser-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR "The Hawser authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debianize.cmake)
set(CPACK_VERBATIM_VARIABLES ON)
# Whatever the builder's umask.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)

# Debian has folders of its own, so its packages are components that a plain install leaves out.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL library development command)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SOURCE hawser)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(about "Hawser carries streams, messages and remote memory over shared memory, RDMA
or TCP, whichever is the fastest that works.\n\nThis package holds")

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libhawser${PROJECT_VERSION_MAJOR})
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_RECOMMENDS ibverbs-providers)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "${about} the shared library.")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libhawser-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "${CPACK_DEBIAN_LIBRARY_PACKAGE_NAME} (= ${PROJECT_VERSION}), \
libibverbs-dev, librdmacm-dev, libfmt-dev, libstdc++-dev, pkg-config")
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "${about} the headers for C and C++, and the static library.")

set(CPACK_DEBIAN_COMMAND_PACKAGE_NAME hawser)
set(CPACK_DEBIAN_COMMAND_PACKAGE_SECTION net)
set(CPACK_DEBIAN_COMMAND_PACKAGE_RECOMMENDS ibverbs-providers)
set(CPACK_DEBIAN_COMMAND_DESCRIPTION "${about} the command, which copies, measures and diagnoses.")

foreach(component ${CPACK_COMPONENTS_ALL})
  string(TOUPPER ${component} key)
  set(${component} COMPONENT ${component} EXCLUDE_FROM_ALL)
  set(documents ${CMAKE_INSTALL_DATADIR}/doc/${CPACK_DEBIAN_${key}_PACKAGE_NAME})
  install(FILES LICENSE DESTINATION ${documents} RENAME copyright ${${component}})
  install(FILES CHANGELOG.md DESTINATION ${documents} RENAME changelog ${${component}})
endforeach()
cmake_path(APPEND multiarch lib ${CMAKE_LIBRARY_ARCHITECTURE})
hawser_install(debian ${multiarch} vendor-completions "${library}" "${development}" "${command}")

# The source is published by git, not as cpack's copy of a working folder.
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
