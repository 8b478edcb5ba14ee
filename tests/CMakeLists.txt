grposim_require(Catch2 catch2 catch2)
grposim_require(fmt libfmt-dev fmt)
grposim_require(nlohmann_json nlohmann-json3-dev nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cpp engine/*.cpp scenarios/*.cpp replay/*.cpp tools/*.cpp)
add_executable(grposim_tests ${sources})
grposim_compile_options(grposim_tests)
# The tests spend their time in the libraries; optimising the assertions would only slow the build.
target_compile_options(grposim_tests PRIVATE -O0)
target_include_directories(grposim_tests PRIVATE . ../engine/src ../scenarios/src ../replay/src ../tools/src)
target_compile_definitions(grposim_tests PRIVATE GRPOSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(grposim_tests PRIVATE grposim_tools Catch2::Catch2 fmt::fmt nlohmann_json::nlohmann_json)

add_test(NAME unit COMMAND grposim_tests)
