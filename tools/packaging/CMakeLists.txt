include(GNUInstallDirs)

set(version_header ${PROJECT_SOURCE_DIR}/common/version.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_header})
file(READ ${version_header} version_source)
if(NOT version_source MATCHES " version = \"([0-9.]+)\"")
  message(FATAL_ERROR "${version_header} has no version")
endif()
set(LEVERET_VERSION ${CMAKE_MATCH_1})

function(install_program name section)
  install(TARGETS ${name} RUNTIME ${ARGN})
  configure_file(${name}.${section}.in ${name}.${section} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.${section} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endfunction()

install_program(leveret 8)
install_program(leveretctl 1)
if(TARGET leveret-perf)
  install_program(leveret-perf 1 OPTIONAL)
endif()

set(documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/leveret)
install(FILES ${PROJECT_SOURCE_DIR}/README.md copyright DESTINATION ${documents})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${documents})
install(FILES leveret.conf leveret.service DESTINATION ${documents}/examples)
install(FILES alerts.yml DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/leveret)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME leveret)
set(CPACK_PACKAGE_VERSION ${LEVERET_VERSION})
set(CPACK_PACKAGE_CONTACT "Local build <root@localhost>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "AMQP 0-9-1 and MQTT broker with a last-value cache")
set(CPACK_PACKAGE_DESCRIPTION "\
Leveret is a small, fast message broker for RabbitMQ's clients. It has a
last-value cache exchange, TTL and dead-letter retries that survive crashes,
streams, MQTT, replication with failover, a management API and a web console.

This package has the broker, its systemd service and its command-line tools.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian_files.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS adduser)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
include(CPack)
