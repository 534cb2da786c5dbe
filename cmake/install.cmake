# Installs the libraries and the headers, for find_package(tallow) and for pkg-config.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tallow)
install(TARGETS tallow_shared tallow_static EXPORT tallow-targets)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT tallow-targets NAMESPACE tallow:: DESTINATION ${package_dir})

write_basic_package_version_file(tallow-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/tallow-config.cmake ${PROJECT_BINARY_DIR}/tallow-config-version.cmake
        DESTINATION ${package_dir})

# Paths in tallow.pc start from its own folder, so that the prefix can be chosen when installing.
file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/tallow.pc.in tallow.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tallow.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
