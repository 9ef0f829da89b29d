ck_tile_add_host_test(test_ck_tile_host SOURCES example_flags.cpp utilities.cpp safetensors.cpp
                      LIBRARIES ck_tile_example_common)
ck_tile_add_device_test(test_ck_tile_runtime SOURCES example_timing.cpp guarded_tensor.cpp runtime.cpp
                        LIBRARIES ck_tile_example_common)
