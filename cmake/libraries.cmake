# The static and the shared library, both made of the same objects.

add_library(hawser STATIC $<TARGET_OBJECTS:hawser-objects>)
add_library(hawser-shared SHARED $<TARGET_OBJECTS:hawser-objects>)
foreach(library hawser hawser-shared)
  # CMake refuses a C++ feature in a folder that has no C++ compiler.
  target_compile_features(${library} INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PUBLIC PkgConfig::HAWSER_RDMA Threads::Threads PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
endforeach()

# A project without C++ links through the C compiler, which leaves these out.
target_link_libraries(hawser INTERFACE $<$<LINK_LANGUAGE:C>:stdc++> $<$<LINK_LANGUAGE:C>:m>)
set_target_properties(hawser PROPERTIES EXPORT_NAME static)

set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
target_link_options(hawser-shared PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions
                                          LINKER:-z,relro LINKER:-z,now)
set_target_properties(hawser-shared PROPERTIES OUTPUT_NAME hawser EXPORT_NAME shared LINK_DEPENDS ${exports}
                                               VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

add_library(hawser::static ALIAS hawser)
add_library(hawser::shared ALIAS hawser-shared)
if(BUILD_SHARED_LIBS)
  add_library(hawser::hawser ALIAS hawser-shared)
else()
  add_library(hawser::hawser ALIAS hawser)
endif()
if(NOT top_level)
  set_target_properties(hawser hawser-shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
