# The tallow command. It sees only tallow.h, and links the library statically so that it can be
# copied anywhere.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tallow_command ${sources})
target_link_libraries(tallow_command PRIVATE tallow_static)
set_target_properties(tallow_command PROPERTIES
    OUTPUT_NAME tallow RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS tallow_command)

# The command prints its own man page and completions, so a cross build needs an emulator for them.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    return()
endif()

function(add_printed_file path)
    set(file ${PROJECT_BINARY_DIR}/share/${path})
    get_filename_component(folder ${file} DIRECTORY)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(TARGET tallow_command POST_BUILD
        COMMAND tallow_command ${ARGN} > ${file} BYPRODUCTS ${file} VERBATIM)
endfunction()

add_printed_file(man/man1/tallow.1 manual)
add_printed_file(bash-completion/completions/tallow completion bash)
add_printed_file(zsh/site-functions/_tallow completion zsh)
add_printed_file(fish/vendor_completions.d/tallow.fish completion fish)

install(DIRECTORY ${PROJECT_BINARY_DIR}/share/man/ DESTINATION ${CMAKE_INSTALL_MANDIR})
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}
        PATTERN man EXCLUDE)
