ck_tile_add_example(tutorial_gemm SOURCES gemm.hip)
ck_tile_add_example(tutorial_gathered_gemm SOURCES gathered_gemm.hip)
find_package(Threads REQUIRED)
ck_tile_add_example(tutorial_attention SOURCES attention.hip LIBRARIES Threads::Threads)
