# The prebuilt kernels of the examples, the tests and the Python package. A program links
# ck_tile_gemm_instances, ck_tile_fmha_fwd_instances, ck_tile_fmha_bwd_instances or
# ck_tile_norm_instances, and finds their kernels through prebuilt.hpp.
add_library(ck_tile_prebuilt INTERFACE)
target_include_directories(ck_tile_prebuilt INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")

# Compiles the sources into the library `name`, and adds that to the interface target `group`.
function(ck_tile_add_prebuilt group name)
  ck_tile_add_library(${name} SOURCES ${ARGN} LIBRARIES ck_tile_prebuilt)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  set_property(GLOBAL APPEND PROPERTY CK_TILE_PREBUILT_LIBRARIES ${name})
  # Instances add themselves to the registry, so nothing refers to them.
  if(CMAKE_VERSION VERSION_LESS 3.24) # the first to know of whole archives
    target_link_libraries(${group} INTERFACE $<TARGET_OBJECTS:${name}> ${name})
  else()
    target_link_libraries(${group} INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${name}>")
  endif()
endfunction()

ck_tile_add_subdirectories()
