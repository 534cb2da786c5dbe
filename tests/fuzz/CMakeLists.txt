# The fuzzers. See README.md here.

# With UBSAN_OPTIONS=halt_on_error=0, one run can then list every such finding.
set(recover -fsanitize-recover=undefined)

# Comparisons are not traced: that is slow, and the mutator knows the names and numbers that matter.
target_compile_options(tallow_objects PRIVATE ${recover}
    -fsanitize-coverage=inline-8bit-counters,pc-table)

# The kernels are checked, but do not steer the search. Optimized, they would take minutes to
# compile, and the fuzzer's tensors are small.
get_property(targets DIRECTORY ${PROJECT_SOURCE_DIR}/src PROPERTY BUILDSYSTEM_TARGETS)
list(FILTER targets INCLUDE REGEX "^tallow_(kernels|dots)_")
foreach(target ${targets})
    target_compile_options(${target} PRIVATE -O0 ${recover}
        -fsanitize-address-outline-instrumentation -fno-sanitize-address-use-after-scope
        -fno-sanitize=null,object-size,alignment,pointer-overflow)
endforeach()

add_custom_target(fuzzers)
function(add_fuzzer name library)
    add_executable(${name} ${name}.c target.c ${ARGN})
    target_link_libraries(${name} PRIVATE ${library})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    add_dependencies(fuzzers ${name})
endfunction()

add_fuzzer(fuzz_model tallow_internal feeds.c results.c message.c mutate.c mutate_graph.c
    mutate_node.c mutate_tensor.c)
add_fuzzer(fuzz_tensor tallow_internal)
add_fuzzer(fuzz_picture tallow_internal)

# The command has names that the library hides, so it links the library as a user does.
file(GLOB command_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/*.c)
list(FILTER command_sources EXCLUDE REGEX "/main\\.c$")
add_fuzzer(fuzz_command tallow_static ${command_sources})
target_include_directories(fuzz_command PRIVATE ${PROJECT_SOURCE_DIR}/cli)
target_compile_options(fuzz_command PRIVATE -O0 -fsanitize=fuzzer-no-link)
