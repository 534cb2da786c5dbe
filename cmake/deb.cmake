# Makes `cpack` write a Debian package of everything that `cmake --install` installs.

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb-layout.cmake)
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_PACKAGE_CONTACT "The Tallow authors" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION [[
Tallow runs ONNX models on the CPU or on an NVIDIA GPU. This package has the
shared and static libraries, their headers and the tallow command.]])

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# These are opened on first use, so dpkg-shlibdeps does not see them.
if(TALLOW_OPTIONAL_LIBRARIES)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
        "libjpeg62-turbo | libjpeg-turbo8, libpcre2-8-0, libpng16-16 | libpng16-16t64")
endif()

include(CPack)
