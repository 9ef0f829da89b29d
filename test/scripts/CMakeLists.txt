if(CK_TILE_HOST_TESTS)
  ck_tile_add_test(test_ck_tile_scripts COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/test_scripts.py")
endif()

# The published estimates are of clang 22's code.
ck_tile_select_targets(estimated gfx942 gfx950)
foreach(target IN LISTS estimated)
  set(check python3 "${PROJECT_SOURCE_DIR}/script/estimate_loops.py" --check --target ${target})
  if(NOT CMAKE_HIP_COMPILER_VERSION MATCHES "^22\\.")
    set(check sh -c "echo 'skipped: the estimates hold for clang 22' && exit 77")
  endif()
  ck_tile_add_test(test_ck_tile_estimates TARGET ${target} COMMAND ${check})
endforeach()

ck_tile_select_targets(widening gfx90a gfx1100 gfx1030)
list(APPEND REGRESSION_TESTS test_ck_tile_widened_counts)
foreach(target IN LISTS widening)
  ck_tile_add_test(test_ck_tile_widened_counts TARGET ${target}
                   COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/widened_counts.py" ${target})
endforeach()
