# `cmake --install` and `cpack`: the headers, the CMake package and optionally ck-emu.
include(CMakePackageConfigHelpers)

write_basic_package_version_file(ck_tile-config-version.cmake
                                 COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY include/ck_tile DESTINATION include)
# A second path to the headers, which ck_tile-config.cmake explains.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/link")
file(CREATE_LINK ../../../include/ck_tile "${PROJECT_BINARY_DIR}/link/ck_tile" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/link/ck_tile" DESTINATION share/ck_tile/include)
install(FILES cmake/ck_tile-config.cmake cmake/ck_tile-functions.cmake
              "${PROJECT_BINARY_DIR}/ck_tile-config-version.cmake"
        DESTINATION share/cmake/ck_tile)
install(FILES LICENSE DESTINATION share/doc/ck_tile)
set(CPACK_PACKAGE_FILE_NAME ck_tile-${PROJECT_VERSION})

if(CK_TILE_INSTALL_EMULATOR)
  cmake_path(SET emulator_rules NORMALIZE "${CK_TILE_EMULATOR}/../../cmake_install.cmake")
  if(NOT EXISTS "${emulator_rules}")
    message(FATAL_ERROR "CK_TILE_INSTALL_EMULATOR needs CK_TILE_EMULATOR to be bin/ck-emu in a "
                        "build tree of emulator/, which script/setup.sh makes")
  endif()
  install(SCRIPT "${emulator_rules}")
  string(APPEND CPACK_PACKAGE_FILE_NAME -${CMAKE_SYSTEM_PROCESSOR})
endif()

set(CPACK_GENERATOR TGZ)
include(CPack)
