foreach(example copy transpose softmax image_to_column tutorial_gemm tutorial_gathered_gemm
                tutorial_attention)
  ck_tile_add_program_test(test_ck_tile_example_${example} COMMAND tile_example_${example}
                           OUTPUT "valid:y")
endforeach()
if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
  ck_tile_add_program_test(test_ck_tile_example_probes COMMAND tile_example_probes OUTPUT "valid:y")
endif()
ck_tile_add_program_test(test_ck_tile_example_copy_async COMMAND tile_example_copy -async=1
                         OUTPUT "valid:y")
ck_tile_add_program_test(test_ck_tile_example_dilated_columns ONCE OUTPUT "valid:y"
  COMMAND tile_example_image_to_column -c=8 -filter=5 -stride=1 -dilation=2 -padding=3)
ck_tile_add_program_test(test_ck_tile_example_refuses_odd_columns ONCE STATUS -1
  COMMAND tile_example_copy -n=12 OUTPUT "-n=12: expected a multiple of 8")

if(CK_TILE_HOST_TESTS)
  ck_tile_add_test(test_ck_tile_layout_program DEPENDS tile_example_layout
    COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/test_layout_program.py"
            $<TARGET_FILE:tile_example_layout>)
endif()
