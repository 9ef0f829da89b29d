ck_tile_add_host_test(test_ck_tile_host SOURCES utilities.cpp safetensors.cpp
                      LIBRARIES ck_tile_example_common)
ck_tile_add_device_test(test_ck_tile_runtime SOURCES runtime.cpp)
