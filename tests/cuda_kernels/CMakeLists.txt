# Runs the kernel tests of tests/c on the stand-in driver, and checks the compiled kernels.

find_package(Python REQUIRED COMPONENTS Interpreter)

# add_cuda_test(NAME PROGRAM VARIABLE=VALUE...)
function(add_cuda_test name program)
    add_test(NAME ${name} COMMAND ${on_standin}
        TALLOW_TEST_CUDA=1 ${ARGN} $<TARGET_FILE:${program}>)
    set_tests_properties(${name} PROPERTIES LABELS cuda)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS ../c/test_kernels_*.c)
foreach(source ${sources})
    get_filename_component(program ${source} NAME_WE)
    string(REPLACE test_ cuda_ name ${program})
    set(log ${CMAKE_CURRENT_BINARY_DIR}/${name}.launches)
    list(APPEND logs ${log})
    add_cuda_test(${name} ${program} TALLOW_TEST_LAUNCHES=${log})
    set_tests_properties(${name} PROPERTIES FIXTURES_SETUP launches)
    add_cuda_test(${name}_sm75 ${program} STANDIN_CAPABILITY=75)
    # Only these have code of their own between the plain path and Hopper's.
    if(name MATCHES "tiles|products|attention")
        add_cuda_test(${name}_sm86 ${program} STANDIN_CAPABILITY=86)
    endif()
endforeach()

set(checks ${CMAKE_CURRENT_SOURCE_DIR}/checks.py)
add_test(NAME cuda_every_function_is_launched COMMAND ${Python_EXECUTABLE} ${checks} launches ${logs})
set_tests_properties(cuda_every_function_is_launched PROPERTIES
    LABELS cuda FIXTURES_REQUIRED launches)

add_test(NAME cuda_hot_kernels_do_not_spill
    COMMAND ${Python_EXECUTABLE} ${checks} spills ${PROJECT_BINARY_DIR}/cuda)
set_tests_properties(cuda_hot_kernels_do_not_spill PROPERTIES LABELS cuda)
