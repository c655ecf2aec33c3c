# Builds the application into rdma_dist/{ebin,priv} of the build folder: as part of Hawser, or alone against
# an installed one. Under rebar3 and Mix, which compile the modules themselves, it builds only priv/.
cmake_minimum_required(VERSION 3.20)
project(rdma_dist LANGUAGES CXX)
option(RDMA_DIST_DRIVER_ONLY "Build only the driver, into priv/ of the source folder" OFF)

if(NOT TARGET hawser::static)
  find_package(hawser QUIET)
  if(NOT hawser_FOUND)
    message(FATAL_ERROR "rdma_dist needs Hawser. Run `make install` in its checkout; if you give that a "
                        "PREFIX, set the environment variable CMAKE_PREFIX_PATH to the same folder.")
  endif()
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
endif()

find_program(ERL erl REQUIRED)
cmake_path(REPLACE_FILENAME ERL erlc OUTPUT_VARIABLE erlc)
execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=ERL_AFLAGS --unset=ERL_FLAGS
                        ${ERL} -noshell -boot no_dot_erlang -eval "io:put_chars(code:root_dir()), halt()."
                OUTPUT_VARIABLE otp_root COMMAND_ERROR_IS_FATAL ANY)
if(NOT EXISTS ${otp_root}/usr/include/erl_driver.h)
  message(FATAL_ERROR "The Erlang in ${otp_root} has no C headers. On Debian, install erlang-dev.")
endif()

if(RDMA_DIST_DRIVER_ONLY)
  set(application ${CMAKE_CURRENT_SOURCE_DIR})
else()
  set(application ${CMAKE_BINARY_DIR}/rdma_dist)
endif()

file(GLOB driver_sources CONFIGURE_DEPENDS c_src/*.cpp)
add_library(rdma_drv MODULE ${driver_sources})
target_include_directories(rdma_drv SYSTEM PRIVATE ${otp_root}/usr/include)
target_link_libraries(rdma_drv PRIVATE hawser::static ${otp_root}/usr/lib/libei.a)
# What is linked in stays private, so that it cannot clash with another driver's or NIF's copy.
target_link_options(rdma_drv PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(rdma_drv PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${application}/priv UNITY_BUILD ON
                                          CXX_VISIBILITY_PRESET hidden)
if(RDMA_DIST_DRIVER_ONLY)
  return()
endif()

file(GLOB modules CONFIGURE_DEPENDS src/*.erl)
configure_file(src/rdma_dist.app.src ${application}/ebin/rdma_dist.app COPYONLY)
add_custom_command(OUTPUT ${application}/ebin/rdma_dist.beam DEPENDS ${modules} COMMAND_EXPAND_LISTS
                   COMMAND ${erlc} +debug_info +warn_missing_spec $<$<BOOL:${HAWSER_WERROR}>:-Werror>
                           -o ${application}/ebin ${modules})
add_custom_target(erlang ALL DEPENDS rdma_drv ${application}/ebin/rdma_dist.beam)
