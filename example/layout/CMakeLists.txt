# It draws any target's layouts and launches nothing, so one device pass is enough.
list(GET CK_TILE_TARGETS 0 first_target)
ck_tile_add_example(layout SOURCES main.cpp parse_encoding.cpp picture.cpp warp_gemms.hip
                    TARGETS ${first_target})
# Optimising would force the compile-time planners inline, which takes minutes and gains nothing.
target_compile_options(tile_example_layout PRIVATE "$<$<COMPILE_LANGUAGE:CXX,HIP>:-O0>"
                                                   "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>")
