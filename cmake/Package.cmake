# What find_package(grposim) reads. Each layer installs its own targets beside these files.
include(CMakePackageConfigHelpers)

set(GRPOSIM_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/grposim)
write_basic_package_version_file(grposim-config-version.cmake COMPATIBILITY SameMinorVersion)
install(
  FILES cmake/grposim-config.cmake ${PROJECT_BINARY_DIR}/grposim-config-version.cmake
  DESTINATION ${GRPOSIM_PACKAGE_DIR}
  COMPONENT library)
