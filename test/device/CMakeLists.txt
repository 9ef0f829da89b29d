ck_tile_add_device_test(test_ck_tile_tiles
  SOURCES tiles.cpp memory.hip registers.hip products.cpp products.hip
          conversions.cpp conversions.hip)
ck_tile_add_device_test(test_ck_tile_tiles_long DEFINES ALL_CASES
  SOURCES products.cpp products.hip conversions.cpp conversions.hip)

set(program test_ck_tile_promises)
ck_tile_add_library(${program}_kernels SOURCES promises.hip)
add_executable(${program} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${program}_kernels>)
target_link_libraries(${program} PRIVATE ${program}_kernels)
ck_tile_add_program_test(${program}_kept COMMAND ${program} OUTPUT "the kernel ended")

# On a GPU a trap may abort the process, so these run on the emulator alone.
function(stops_on mistake message)
  foreach(target IN LISTS CK_TILE_TARGETS)
    ck_tile_add_test(${program}_${mistake} TARGET ${target} DEPENDS ${program}
      COMMAND "${PROJECT_SOURCE_DIR}/test/support/expect.sh" --status=1 "--output=${message}"
              "${CK_TILE_EMULATOR}" --arch ${target} -- $<TARGET_FILE:${program}> ${mistake})
  endforeach()
endfunction()
if(CK_TILE_EMULATOR AND CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  stops_on(threads "a tile spans 256 threads, but the block has 128")
  stops_on(part_of_a_warp "whole warps of (32|64) threads, but the block has 80")
  stops_on(length "vectors of 4 elements, but its length along them is 1001")
  stops_on(padded_length "its length along them is 1001")
  stops_on(row_stride "the stride of dimension 0 is 1022")
  stops_on(column_stride "its stride along them is 2")
  stops_on(address "its address is 4 bytes past")
  stops_on(origin "a window's origin along them is 2")
endif()
