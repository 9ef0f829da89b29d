find_package(Threads REQUIRED)
ck_tile_add_example(fmha_variant SOURCES fmha_variant.hip LIBRARIES Threads::Threads)
