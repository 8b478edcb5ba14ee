# Conda's compiler brings its own C library, so it must not be handed the system's headers.
if(DEFINED ENV{CONDA_PREFIX})
  string(FIND "${CMAKE_CXX_COMPILER}" "$ENV{CONDA_PREFIX}/" conda_compiler_at)
  if(conda_compiler_at EQUAL 0)
    list(APPEND CMAKE_PREFIX_PATH "$ENV{CONDA_PREFIX}")
  endif()
endif()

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
                      "  conda install -c conda-forge ${conda_name}   (needs no root; environment.yml has them all)\n")
endfunction()
