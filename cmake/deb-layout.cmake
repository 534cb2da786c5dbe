# Run by `cpack` on the staged files, to put them where and how Debian expects them.

set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)

configure_file(${CPACK_RESOURCE_FILE_LICENSE} ${share}/doc/${CPACK_PACKAGE_NAME}/copyright
               COPYONLY NO_SOURCE_PERMISSIONS)

file(GLOB pages ${share}/man/man*/*)
if(pages)
    execute_process(COMMAND gzip -9 --no-name ${pages} COMMAND_ERROR_IS_FATAL ANY)
endif()

# Debian's zsh reads site-functions only under /usr/local.
if(EXISTS ${share}/zsh/site-functions)
    file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
