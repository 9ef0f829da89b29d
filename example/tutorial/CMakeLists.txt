ck_tile_add_example(tutorial_gemm SOURCES gemm.hip)
