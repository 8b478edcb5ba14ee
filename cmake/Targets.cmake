# Finds a dependency, or stops with the commands that install it.
macro(grposim_require package debian_name conda_name)
  find_package(${package} ${ARGN} QUIET)
  if(NOT ${package}_FOUND)
    grposim_missing(${package} ${debian_name} ${conda_name})
  endif()
endmacro()

function(grposim_missing package debian_name conda_name)
  message(FATAL_ERROR "${package} was not found. Install it with one of:\n"
                      "  sudo apt-get install ${debian_name}\n"
                      "  conda install -c conda-forge ${conda_name}   (needs no root)\n")
endfunction()

function(grposim_compile_options target)
  # A fused multiply-add rounds differently, and one seed must give one result on every processor.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
                                           -fno-semantic-interposition $<$<BOOL:${GRPOSIM_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 reports these inside std::string and std::optional when it optimises correct code.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-maybe-uninitialized)
  endif()
  if(GRPOSIM_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

# One layer: the sources under src/ and the public headers under include/, as grposim::<name>.
function(grposim_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(grposim_${name} STATIC ${sources})
  add_library(grposim::${name} ALIAS grposim_${name})
  set_target_properties(grposim_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(grposim_${name} PUBLIC cxx_std_20)
  target_include_directories(
    grposim_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE src)
  grposim_compile_options(grposim_${name})
  install(TARGETS grposim_${name} EXPORT grposim-targets COMPONENT library)
  install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
endfunction()

# Compiles a text file into `target`: #include "<file name>.inc" gives its content as a string literal.
function(grposim_embed target file)
  get_filename_component(name ${file} NAME)
  get_filename_component(path ${file} ABSOLUTE)
  file(READ ${path} content)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@content@)embedded\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
