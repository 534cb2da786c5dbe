cmake_minimum_required(VERSION 3.20)
project(tallow VERSION 0.1.0 DESCRIPTION "An ONNX inference engine" LANGUAGES C)

option(TALLOW_COMMAND "Build the tallow command" OFF)
option(TALLOW_PYTHON "Build the Python package" OFF)
option(TALLOW_TESTS "Build the C tests and the example (needs cmocka)" OFF)
option(TALLOW_CUDA "Build the CUDA kernels if nvcc is found" ON)
option(TALLOW_OPTIONAL_LIBRARIES "Use libpng, libjpeg and PCRE2 if their headers are found" ON)
option(TALLOW_WERROR "Treat warnings as errors" OFF)
option(TALLOW_SANITIZE "Build with ASan and UBSan" OFF)
option(TALLOW_FUZZ "Build the fuzzers (needs clang and TALLOW_SANITIZE)" OFF)
option(TALLOW_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -fno-math-errno $<$<BOOL:${TALLOW_WERROR}>:-Werror>)
if(TALLOW_SANITIZE)
    add_compile_definitions(TALLOW_SEPARATE_ALLOCATIONS)
    # At -O2 or with full debug information, each instrumented kernel takes minutes to compile.
    add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
endif()

if(TALLOW_SANITIZE_THREADS)
    add_compile_options(-O1 -g1 -fsanitize=thread)
    add_link_options(-fsanitize=thread)
endif()

# A wheel has the command and its data where pip puts those, and no library or header.
if(SKBUILD)
    set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
    set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)
endif()
include(GNUInstallDirs)

find_package(Threads REQUIRED)
add_subdirectory(src)
if(NOT SKBUILD)
    include(cmake/install.cmake)
    # CPack's settings are global, so a project that includes Tallow keeps its own.
    if(PROJECT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
        include(cmake/deb.cmake)
    endif()
endif()

if(TALLOW_COMMAND)
    add_subdirectory(cli)
endif()

if(TALLOW_PYTHON)
    add_subdirectory(python)
endif()

if(TALLOW_TESTS)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(tests/c)
    if(TALLOW_PYTHON)
        add_subdirectory(tests/stress)
    endif()

    add_subdirectory(tests/devices)
endif()

if(TALLOW_FUZZ)
    add_subdirectory(tests/fuzz)
endif()
