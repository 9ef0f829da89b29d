# These use the library from outside, for the first target that is being built.
list(GET CK_TILE_TARGETS 0 target)
if(gfx942 IN_LIST CK_TILE_TARGETS)
  set(target gfx942)
endif()

foreach(suite package consumers headers)
  ck_tile_add_test(test_ck_tile_install_${suite} TARGET ${target}
    COMMAND "${CMAKE_COMMAND}" -E env TARGET=${target}
            "COMPILER=${CMAKE_${CK_TILE_GPU_LANGUAGE}_COMPILER}"
            python3 "${CMAKE_CURRENT_SOURCE_DIR}/test_install.py" -v -k ${suite}_)
endforeach()
