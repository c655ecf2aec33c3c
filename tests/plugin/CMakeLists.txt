# A plug-in with the static library inside, which it keeps to itself.
add_library(test-plugin MODULE plugin.cpp)
target_link_libraries(test-plugin PRIVATE hawser)
set_target_properties(test-plugin PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_options(test-plugin PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_executable(plugin-host host.c)
target_link_libraries(plugin-host PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME plugin COMMAND plugin-host $<TARGET_FILE:test-plugin>)
