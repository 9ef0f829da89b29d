# What CMake's HIP language asks of a ROCm root, for the one that script/setup.sh assembles.
get_filename_component(_hip_lang_libraries "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
if(NOT TARGET hip-lang::device)
  add_library(hip-lang::device INTERFACE IMPORTED)
  set_target_properties(hip-lang::device PROPERTIES
                        INTERFACE_LINK_LIBRARIES "${_hip_lang_libraries}/libamdhip64.so")
endif()
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
