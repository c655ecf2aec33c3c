# Defines hawser::shared, hawser::static, and hawser::hawser, which is the shared one.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(PkgConfig)
pkg_check_modules(HAWSER_RDMA QUIET IMPORTED_TARGET libibverbs librdmacm)
if(NOT HAWSER_RDMA_FOUND)
  set(hawser_FOUND FALSE)
  set(hawser_NOT_FOUND_MESSAGE "Hawser needs the development files of libibverbs and librdmacm (rdma-core).")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/hawser-targets.cmake)
if(NOT TARGET hawser::hawser)
  add_library(hawser::hawser ALIAS hawser::shared)
endif()
