find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  message(STATUS "Catch2 was not found, so the tests are left out; tools/test installs it")
  return()
endif()
grposim_require(fmt libfmt-dev fmt)
grposim_require(nlohmann_json nlohmann-json3-dev nlohmann_json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cpp engine/*.cpp scenarios/*.cpp replay/*.cpp tools/*.cpp)
add_executable(grposim_tests ${sources})
grposim_compile_options(grposim_tests)
grposim_unity(grposim_tests)
# Catch2 2 compiles its runner only where it is included first.
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The tests spend their time in the libraries; optimising or instrumenting assertions would only slow the build.
target_compile_options(grposim_tests PRIVATE -O0 $<$<BOOL:${GRPOSIM_SANITIZE}>:-fno-sanitize=all>)
target_include_directories(grposim_tests PRIVATE . ../engine/src ../scenarios/src ../replay/src)
target_compile_definitions(grposim_tests PRIVATE GRPOSIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(grposim_tests PRIVATE grposim_tools Catch2::Catch2 fmt::fmt nlohmann_json::nlohmann_json)

add_test(NAME unit COMMAND grposim_tests)
# These cases are hidden from a plain run. They need public logs and measurements that are not part of the checkout.
add_test(NAME shared COMMAND sh -c "test -d \"$1\" || exit 77; exec \"$0\" '[shared]'" $<TARGET_FILE:grposim_tests>
                             ${PROJECT_SOURCE_DIR}/../shared/logs)
set_tests_properties(shared PROPERTIES SKIP_RETURN_CODE 77)

if(GRPOSIM_SANITIZE)
  return()
endif()

# Builds tests/embedding as an outside project would, and runs one of its programs.
function(grposim_embedding_test name program expected)
  add_test(
    NAME embedding_${name}
    COMMAND
      ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/embedding ${CMAKE_CURRENT_BINARY_DIR}/${name}
      --build-generator ${CMAKE_GENERATOR} --build-noclean --build-options -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      ${ARGN} --test-command ${program})
  set_tests_properties(embedding_${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected})
endfunction()

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
add_test(NAME install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix} --component library)
set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
grposim_embedding_test(installed "tune_run;${PROJECT_SOURCE_DIR}/replay/examples/heavy_tail"
                       "max_inflight_tasks=[1-9][0-9]? trains" -Dgrposim_ROOT=${prefix})
set_tests_properties(embedding_installed PROPERTIES FIXTURES_REQUIRED installed)
# Sixteen samples a step from a trainer that is the bottleneck and takes two seconds.
grposim_embedding_test(subdirectory simulate_model "\n8 samples per second" -DGRPOSIM_CHECKOUT=${PROJECT_SOURCE_DIR})
add_test(NAME embedding_own_rollouts COMMAND ${CMAKE_CURRENT_BINARY_DIR}/installed/own_rollouts)
set_tests_properties(embedding_installed PROPERTIES FIXTURES_SETUP embedded)
set_tests_properties(embedding_own_rollouts PROPERTIES FIXTURES_REQUIRED embedded PASS_REGULAR_EXPRESSION "^12 seconds")
