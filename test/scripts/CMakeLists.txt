if(CK_TILE_HOST_TESTS)
  ck_tile_add_test(test_ck_tile_scripts COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/test_scripts.py")
endif()
