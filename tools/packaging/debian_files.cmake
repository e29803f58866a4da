# CPack runs this on the installed tree, to add what a .deb has and `cmake --install` has not.
set(tree ${CPACK_TEMPORARY_DIRECTORY})
set(documents ${tree}/usr/share/doc/leveret)

file(COPY ${CMAKE_CURRENT_LIST_DIR}/leveret.conf DESTINATION ${tree}/etc/leveret NO_SOURCE_PERMISSIONS)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/leveret.service DESTINATION ${tree}/lib/systemd/system NO_SOURCE_PERMISSIONS)
file(REMOVE_RECURSE ${documents}/examples)

# Their code is inside the programs, so no dependency brings their terms.
file(MAKE_DIRECTORY ${documents}/third-party)
foreach(package libcli11-dev libjs-chart.js libxxhash-dev)
  file(COPY_FILE /usr/share/doc/${package}/copyright ${documents}/third-party/${package}.txt)
endforeach()
file(GLOB unpacked_terms ${CMAKE_CURRENT_LIST_DIR}/../../build/unpacked/dagre/*.txt)
file(COPY ${unpacked_terms} DESTINATION ${documents}/third-party)

string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${documents}/changelog "leveret (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * Built from the source, whose Git history lists the changes.\n\n -- ${CPACK_PACKAGE_CONTACT}  ${now}\n")

file(GLOB manuals ${tree}/usr/share/man/*/*)
execute_process(COMMAND gzip -9n ${documents}/changelog ${manuals} COMMAND_ERROR_IS_FATAL ANY)
# Whatever the builder's umask.
execute_process(COMMAND chmod -R u=rwX,go=rX ${tree} COMMAND_ERROR_IS_FATAL ANY)
