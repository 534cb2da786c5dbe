# The extension module. It uses the stable ABI, so one build serves Python 3.11 and later.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(tallow_python MODULE ${sources})
target_compile_definitions(tallow_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(tallow_python PRIVATE ../src) # for DLPack's types alone
target_link_libraries(tallow_python PRIVATE tallow_static)
target_link_options(tallow_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tallow_python PROPERTIES
    OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY tallow)

if(SKBUILD)
    install(TARGETS tallow_python DESTINATION tallow)
endif()

# With links to the sources beside the extension, PYTHONPATH=BUILD/python needs no install.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tallow/*.py
     tallow/*.pyi tallow/py.typed)
foreach(module ${modules})
    get_filename_component(folder ${module} DIRECTORY)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module}
         SYMBOLIC)
endforeach()
