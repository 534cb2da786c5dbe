# Programs that put the library under faults and load, over the models that cases.py writes.

find_package(Python REQUIRED COMPONENTS Interpreter)

set(cases convolution attention fast quantized control data_sizes objects cache custom)
list(TRANSFORM cases PREPEND ${CMAKE_CURRENT_BINARY_DIR}/cases/)
add_test(NAME stress_cases
         COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/python
                 ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/cases.py ${cases})
set_tests_properties(stress_cases PROPERTIES FIXTURES_SETUP stress_cases)

add_library(stress_support STATIC case.c crowd.c suite.c sweep.c tours.c)
target_include_directories(stress_support PUBLIC .)
target_link_libraries(stress_support PUBLIC test_support)

add_library(stress_system OBJECT system.c)
target_link_libraries(stress_system PUBLIC stress_support)
foreach(function posix_memalign free mmap munmap pthread_create clock_gettime)
    target_link_options(stress_system INTERFACE LINKER:--wrap=${function})
endforeach()
if(TALLOW_SANITIZE OR TALLOW_SANITIZE_THREADS)
    target_compile_definitions(stress_system PUBLIC UNDER_SANITIZER)
endif()

function(add_stress_test name)
    add_executable(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE stress_system)
    add_test(NAME ${name} COMMAND ${name} ${ARGN} ${cases})
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED stress_cases)
endfunction()

add_stress_test(test_caller)
add_stress_test(test_failures)
add_stress_test(test_forking)
add_stress_test(test_sharing)
add_stress_test(soak 10000)
target_link_options(soak PRIVATE LINKER:--wrap=session_take_feeds)

# A sanitizer makes each object an allocation of its own. `make test-failures` refuses them all.
if(TALLOW_SANITIZE)
    set_tests_properties(test_failures PROPERTIES ENVIRONMENT TALLOW_TRIALS=8)
endif()
