find_package(nlohmann_json 3 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(hawser-cli ${sources})
hawser_compile_by_folder(hawser-cli)
set_target_properties(hawser-cli PROPERTIES OUTPUT_NAME hawser)
target_include_directories(hawser-cli PRIVATE .)
target_link_libraries(hawser-cli PRIVATE hawser::static fmt::fmt nlohmann_json::nlohmann_json)
include(manual/pages.cmake)
