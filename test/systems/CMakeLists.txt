# The project on other systems and with other tools, as a newcomer meets it. Each test works in a
# folder of its own, fetches what it needs, and is skipped if it cannot.
if(NOT CK_TILE_GPU_LANGUAGE STREQUAL "HIP" OR NOT CK_TILE_HOST_TESTS)
  return()
endif()

set(scripts "${CMAKE_CURRENT_SOURCE_DIR}")
set(folders "${CMAKE_CURRENT_BINARY_DIR}")
foreach(name clang_20 released_libraries ubuntu_22_tools)
  ck_tile_add_test(test_ck_tile_systems_${name} COMMAND "${scripts}/${name}.sh" "${folders}/${name}")
endforeach()

set(names debian_13 debian_hip clang_23)
set(suites trixie forky forky)
foreach(name suite IN ZIP_LISTS names suites)
  ck_tile_add_test(test_ck_tile_systems_${name}
    COMMAND "${scripts}/in_chroot.sh" "${folders}/${name}" ${suite} test/systems/${name}.sh)
endforeach()
