# The library. Everything is compiled once, into `tallow_internal`, which the tests link.

if(TALLOW_COVERAGE)
    # Threads race for the counters, so GCC must not use one as a loop's index. Atomic counters
    # would make every kernel's threads wait for each other.
    add_compile_options(-O1 --coverage -fno-ivopts -fno-tree-loop-im)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/src/kernels/(dots/|fixed/)?[^/]*$")
add_library(tallow_objects OBJECT ${sources})
target_include_directories(tallow_objects PUBLIC . ../include)
if(NOT TALLOW_OPTIONAL_LIBRARIES)
    target_compile_definitions(tallow_objects PRIVATE TALLOW_NO_OPTIONAL_LIBRARIES)
endif()
set(objects $<TARGET_OBJECTS:tallow_objects>)

# Each kernel is written once and compiled for each instruction set.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.c)
function(add_kernels isa)
    string(TOUPPER ${isa} upper)
    add_library(tallow_kernels_${isa} OBJECT ${kernel_sources})
    target_include_directories(tallow_kernels_${isa} PRIVATE . ../include)
    target_compile_definitions(tallow_kernels_${isa} PRIVATE SIMD_${upper})
    target_compile_options(tallow_kernels_${isa} PRIVATE ${ARGN})
    set(objects ${objects} $<TARGET_OBJECTS:tallow_kernels_${isa}> PARENT_SCOPE)
endfunction()

# The loops that multiply bytes are compiled again for each set's dot product instructions.
file(GLOB dot_sources CONFIGURE_DEPENDS kernels/dots/*.c)
list(APPEND kernel_sources ${dot_sources})
function(add_dots isa)
    add_library(tallow_dots_${isa} OBJECT ${dot_sources})
    foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS COMPILE_OPTIONS EXPORT_COMPILE_COMMANDS)
        get_target_property(value tallow_kernels_${isa} ${property})
        set_target_properties(tallow_dots_${isa} PROPERTIES ${property} "${value}")
    endforeach()
    target_compile_definitions(tallow_dots_${isa} PRIVATE HAS_DOT)
    target_compile_options(tallow_dots_${isa} PRIVATE ${ARGN})
    set(objects ${objects} $<TARGET_OBJECTS:tallow_dots_${isa}> PARENT_SCOPE)
endfunction()

add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    add_kernels(avx2 -mavx2 -mfma -mf16c -mprfchw)
    add_kernels(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mf16c -mprfchw)
    # clang-tidy checks a file once for each command that it finds; one instruction set is enough.
    set_target_properties(tallow_kernels_portable tallow_kernels_avx2 PROPERTIES
        EXPORT_COMPILE_COMMANDS OFF)
    # Only these sets multiply 16-bit integers faster than floats.
    file(GLOB fixed_sources CONFIGURE_DEPENDS kernels/fixed/*.c)
    target_sources(tallow_kernels_avx2 PRIVATE ${fixed_sources})
    target_sources(tallow_kernels_avx512 PRIVATE ${fixed_sources})
    add_dots(avx2 -mavxvnni)
    add_dots(avx512 -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    add_kernels(neon)
    add_dots(neon -march=armv8.2-a+dotprod)
endif()

include(cuda/kernels.cmake)

add_library(tallow_internal STATIC ${objects})
target_include_directories(tallow_internal PUBLIC . ../include)
target_link_libraries(tallow_internal PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})

# libtallow.so. Symbols are hidden unless tallow.h exports them. Until 1.0, a minor version may
# change the ABI.
add_library(tallow_shared SHARED ${objects})
target_link_libraries(tallow_shared PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
# The pool's threads outlive every session, so their code must never be unloaded.
target_link_options(tallow_shared PRIVATE LINKER:-z,nodelete)
set_target_properties(tallow_shared PROPERTIES
    EXPORT_NAME shared
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# libtallow.a. Hiding means nothing inside an archive, where a name such as `arena_create` would
# clash with a user's. So the objects are first linked into one, whose hidden symbols become local.
add_custom_command(OUTPUT tallow.o
    COMMAND ${CMAKE_LINKER} -r -o tallow.o --whole-archive $<TARGET_FILE:tallow_internal>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden tallow.o
    DEPENDS tallow_internal
    VERBATIM)
add_library(tallow_static STATIC tallow.o)
target_link_libraries(tallow_static INTERFACE m Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(tallow_static PROPERTIES EXPORT_NAME static LINKER_LANGUAGE C)

foreach(library tallow_shared tallow_static)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    set_target_properties(${library} PROPERTIES
        OUTPUT_NAME tallow
        ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()
