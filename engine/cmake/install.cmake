# Installs the libraries, halfpint.h, a CMake package, a pkg-config file, and the licences.
include(CMakePackageConfigHelpers)

install(TARGETS halfpint halfpint_static EXPORT halfpint)
install(FILES include/halfpint.h TYPE INCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/halfpint)
write_basic_package_version_file(halfpint-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT halfpint NAMESPACE halfpint:: FILE halfpint-config.cmake DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/halfpint-config-version.cmake DESTINATION ${package})

# Its paths are relative to the file, so they hold for any prefix that `cmake --install` is given.
file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN runtime_libraries " " runtime_flags)
configure_file(cmake/halfpint.pc.in halfpint.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/halfpint.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES ${HALFPINT_NOTICES} DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/halfpint)
