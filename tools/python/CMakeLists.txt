grposim_require(Python python3-dev python 3.10 COMPONENTS Interpreter Development.Module)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_hint
  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET HINTS ${nanobind_hint})
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "nanobind was not found. Install it with:\n  ${Python_EXECUTABLE} -m pip install nanobind\n")
endif()

nanobind_add_module(grposim_python NB_SUPPRESS_WARNINGS binding.cpp)
set_target_properties(grposim_python PROPERTIES OUTPUT_NAME _core)
grposim_compile_options(grposim_python)
target_compile_definitions(grposim_python PRIVATE GRPOSIM_VERSION="${PROJECT_VERSION}")
target_link_libraries(grposim_python PRIVATE grposim_tools)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # A trainer's process holds other copies of fmt and Boost; ours must neither serve nor use them.
  target_link_options(grposim_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

# Only on request: cmake --install BUILD --component python --prefix FOLDER
set(python_part COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS grposim_python LIBRARY DESTINATION grposim ${python_part})
install(DIRECTORY grposim DESTINATION . ${python_part} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/scenarios/examples/ ${PROJECT_SOURCE_DIR}/replay/examples/
        DESTINATION grposim/examples ${python_part})
