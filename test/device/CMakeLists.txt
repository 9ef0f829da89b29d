ck_tile_add_device_test(test_ck_tile_tiles
  SOURCES tiles.cpp memory.hip registers.hip products.cpp products.hip
          conversions.cpp conversions.hip)
ck_tile_add_device_test(test_ck_tile_tiles_long DEFINES ALL_CASES
  SOURCES products.cpp products.hip conversions.cpp conversions.hip)
