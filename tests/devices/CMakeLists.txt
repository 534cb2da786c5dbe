# The stand-in CUDA driver, and the tests that run on it. Sanitizers cannot follow its fibers.

if(TALLOW_CUDA AND TALLOW_NVCC AND NOT TALLOW_SANITIZE)
    add_subdirectory(../cuda_standin ../cuda_standin)
endif()
if(NOT TARGET cuda_standin)
    add_test(NAME devices COMMAND ${CMAKE_COMMAND} -E echo "These tests need the CUDA build")
    set_tests_properties(devices PROPERTIES SKIP_REGULAR_EXPRESSION "need the CUDA build")
    return()
endif()

# The machine's own choice of devices does not apply to the stand-in's.
set(on_standin ${CMAKE_COMMAND} -E env --unset=CUDA_VISIBLE_DEVICES --unset=TALLOW_DEVICE
    LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_standin> STANDIN_LIBRARY=$<TARGET_FILE:cuda_standin>)

add_subdirectory(../cuda_kernels ../cuda_kernels)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_include_directories(${name} PRIVATE ..)
    target_include_directories(${name} SYSTEM PRIVATE ${CUDA_HEADER_FOLDER})
    target_link_libraries(${name} PRIVATE test_support cuda_standin)
    add_test(NAME ${name} COMMAND ${on_standin} $<TARGET_FILE:${name}>)
endforeach()

if(TARGET stress_system)
    add_executable(test_cuda_failures ../stress/test_cuda_failures.c)
    target_include_directories(test_cuda_failures PRIVATE ..)
    target_link_libraries(test_cuda_failures PRIVATE stress_system cuda_standin)
    set(cases control data_sizes objects cache)
    list(TRANSFORM cases PREPEND ${PROJECT_BINARY_DIR}/tests/stress/cases/)
    add_test(NAME test_cuda_failures
             COMMAND ${on_standin} TALLOW_TRIALS=20 $<TARGET_FILE:test_cuda_failures> ${cases})
    set_tests_properties(test_cuda_failures PROPERTIES FIXTURES_REQUIRED stress_cases)
endif()

if(TALLOW_PYTHON AND TALLOW_COMMAND)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    string(JOIN : modules ${PROJECT_BINARY_DIR}/python ${PROJECT_SOURCE_DIR}/tests/python
           ${PROJECT_SOURCE_DIR}/tests/cuda_standin/tests)
    set(pytest ${Python_EXECUTABLE} -m pytest -q)
    add_test(NAME cuda_standin
             COMMAND ${on_standin} ${pytest} ${PROJECT_SOURCE_DIR}/tests/cuda_standin/tests)
    add_test(NAME devices COMMAND ${on_standin} PYTHONPATH=${modules} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR})
endif()
