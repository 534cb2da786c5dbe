# Compiles each file of kernels/ to a fat binary, which images.c embeds. Without nvcc the library is
# the same but for those, and says so when it is asked for a GPU.

find_program(TALLOW_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
if(NOT TALLOW_CUDA OR NOT TALLOW_NVCC)
    message(STATUS "Building without CUDA kernels")
    return()
endif()

execute_process(COMMAND ${TALLOW_NVCC} --version OUTPUT_VARIABLE nvcc_version)
string(REGEX MATCH "release ([0-9]+)\\.([0-9]+)" nvcc_version "${nvcc_version}")
math(EXPR cuda_version "${CMAKE_MATCH_1} * 1000 + ${CMAKE_MATCH_2} * 10")

# sm_75 has the plain path, and sm_90 one of its own. Other GPUs share the source of compute_80, which
# has TF32 and asynchronous copies. Code for sm_80 also runs on 8.6 and 8.9, and the PTX on GPUs yet
# to come.
set(default_targets 80 90)
if(cuda_version GREATER_EQUAL 12080)
    list(APPEND default_targets 100 120)
endif()
set(TALLOW_CUDA_TARGETS ${default_targets} CACHE STRING "GPUs from 80 on to assemble the kernels for")
list(TRANSFORM TALLOW_CUDA_TARGETS PREPEND sm_ OUTPUT_VARIABLE targets)
if(sm_90 IN_LIST targets)
    list(REMOVE_ITEM targets sm_90)
    set(hopper -gencode arch=compute_90a,code=[sm_90a,compute_90a])
endif()
list(APPEND targets compute_80)
list(JOIN targets "," targets)

# From CUDA 13 on, every driver that runs the kernels reads Zstandard, and so does the stand-in.
if(cuda_version GREATER_EQUAL 13000)
    set(compression --compress-mode=size -Xfatbin -compress-all)
else()
    set(compression -Xfatbin -compress=false)
endif()

set(image_folder ${PROJECT_BINARY_DIR}/cuda)
file(MAKE_DIRECTORY ${image_folder})
file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/kernels/*.cu)
foreach(source ${cuda_sources})
    get_filename_component(name ${source} NAME_WE)
    set(image ${image_folder}/${name}.fatbin)
    set(compile ${TALLOW_NVCC} -fatbin -std=c++17 ${compression}
        -gencode arch=compute_75,code=[sm_75,compute_75]
        -gencode arch=compute_80,code=[${targets}] ${hopper}
        $<$<BOOL:${TALLOW_WERROR}>:--Werror=all-warnings>
        -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include
        -MD -MF ${image}.d -o ${image} ${source})
    # A test reads the report of registers and spills. Errors go to the same file, so a compilation
    # that fails is repeated in the open.
    add_custom_command(OUTPUT ${image}
        COMMAND ${compile} --resource-usage 2> ${image_folder}/${name}.usage || ${compile}
        DEPENDS ${source}
        DEPFILE ${image}.d
        COMMENT "Building CUDA kernels ${name}.cu"
        COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND images ${image})
endforeach()

set_source_files_properties(cuda/images.c PROPERTIES
    OBJECT_DEPENDS "${images}"
    COMPILE_DEFINITIONS "TALLOW_CUDA_VERSION=${cuda_version};TALLOW_CUDA_IMAGES=\"${image_folder}\"")
