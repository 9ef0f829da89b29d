ck_tile_add_example(probes SOURCES probes.hip TARGETS "gfx.*")
