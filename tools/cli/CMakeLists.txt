grposim_require(Boost libboost-program-options-dev libboost-devel 1.74 CONFIG COMPONENTS program_options)
grposim_require(fmt libfmt-dev fmt)
grposim_require(nlohmann_json nlohmann-json3-dev nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(grposim_tools STATIC ${sources})
grposim_compile_options(grposim_tools)
grposim_unity(grposim_tools)
target_include_directories(grposim_tools PUBLIC include PRIVATE src)
target_compile_definitions(grposim_tools PRIVATE GRPOSIM_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and nlohmann/json is slow to optimise.
target_compile_options(grposim_tools PRIVATE $<$<CONFIG:Release>:-O0>)
target_link_libraries(grposim_tools PUBLIC grposim::replay PRIVATE Boost::program_options fmt::fmt
                                                                   nlohmann_json::nlohmann_json)
file(GLOB assets CONFIGURE_DEPENDS assets/*)
foreach(asset ${assets})
  grposim_embed(grposim_tools ${asset})
endforeach()

add_executable(grposim main.cpp)
grposim_compile_options(grposim)
target_link_libraries(grposim PRIVATE grposim_tools)
install(TARGETS grposim COMPONENT program)
