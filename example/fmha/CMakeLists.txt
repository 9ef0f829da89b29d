set(known_types fp32 fp16 bf16 fp8)
set(known_head_dims 32 48 64 96 128 192 256)
set(CK_TILE_FMHA_TYPES "${known_types}" CACHE STRING "Types to build attention for")
set(CK_TILE_FMHA_HEAD_DIMS "${known_head_dims}" CACHE STRING "Head dimensions to build attention for")

# Sets `result` to the known values that the option lists, in their known order.
function(select_from option known result)
  string(REGEX REPLACE "[, ]+" ";" listed "${${option}}")
  list(JOIN known ", " choices)
  set(unknown ${listed})
  list(REMOVE_ITEM unknown ${known})
  if(unknown OR NOT listed)
    message(FATAL_ERROR "${option} is '${${option}}'; it must list some of ${choices}")
  endif()
  list(JOIN listed "|" wanted)
  list(FILTER known INCLUDE REGEX "^(${wanted})$")
  set(${result} ${known} PARENT_SCOPE)
endfunction()
select_from(CK_TILE_FMHA_TYPES "${known_types}" types)
select_from(CK_TILE_FMHA_HEAD_DIMS "${known_head_dims}" head_dims)
list(JOIN head_dims , head_dims)

set(fp32_in_cpp float)
set(fp16_in_cpp half_t)
set(bf16_in_cpp bf16_t)
set(fp8_in_cpp fp8_ocp_t fp8_fnuz_t)

# Compiles instances.hip for some types, and adds the result to ck_tile_fmha_<pass>_instances.
function(add_instances pass part)
  set(cpp_types "")
  foreach(type IN LISTS ARGN)
    list(APPEND cpp_types ${${type}_in_cpp})
  endforeach()
  list(JOIN cpp_types , cpp_types)
  set(name ck_tile_fmha_${pass}_${part})
  ck_tile_add_library(${name} SOURCES instances.hip)
  set_property(GLOBAL APPEND PROPERTY CK_TILE_FMHA_LIBRARIES ${name})
  list(GET types 0 first)
  target_compile_definitions(${name} PRIVATE
    FMHA_FORWARD=$<STREQUAL:${pass},fwd> FMHA_APPENDS=$<AND:$<STREQUAL:${pass},fwd>,$<IN_LIST:${first},${ARGN}>>
    FMHA_SET=${CK_TILE_INSTANCES})
  # In a file, because nvcc splits a definition on its command line at commas.
  file(CONFIGURE OUTPUT ${name}/fmha_selection.hpp
       CONTENT "#define FMHA_TYPES ${cpp_types}\n#define FMHA_HEAD_DIMS ${head_dims}\n")
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # Instances add themselves to a list, so nothing refers to them.
  target_link_libraries(ck_tile_fmha_${pass}_instances INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,${name}>")
endfunction()

foreach(pass fwd bwd)
  add_library(ck_tile_fmha_${pass}_instances INTERFACE)
  if(CK_TILE_INSTANCES STREQUAL "all")
    foreach(type IN LISTS types)
      if(NOT "${pass} ${type}" STREQUAL "bwd fp8")
        add_instances(${pass} ${type} ${type})
      endif()
    endforeach()
  else()
    add_instances(${pass} ${CK_TILE_INSTANCES} ${types})
  endif()
endforeach()

# Tests may skip a case for want of an instance only where some were left out.
list(JOIN known_head_dims , all_head_dims)
if(CK_TILE_INSTANCES STREQUAL "all" AND head_dims MATCHES ",256$")
  set(completeness FMHA_ALL_INSTANCES)
elseif(CK_TILE_INSTANCES STREQUAL "smoke" AND head_dims STREQUAL all_head_dims)
  set(completeness FMHA_SMOKE_INSTANCES)
endif()

find_package(Threads REQUIRED)
# Only the loops over elements and the reference's repay optimising further.
set(set_up buffers case files flags hard_values inputs program run sizes)
list(TRANSFORM set_up REPLACE ".+" "harness/\\0.cpp")
set_source_files_properties(${set_up} PROPERTIES COMPILE_OPTIONS -O1)
ck_tile_add_library(ck_tile_fmha_harness SOURCES ${set_up} harness/device_tensor.cpp harness/judge.cpp
                    LIBRARIES ck_tile_example_common Threads::Threads)
target_compile_definitions(ck_tile_fmha_harness INTERFACE ${completeness})

ck_tile_add_example(fmha_fwd SOURCES main.cpp DEFINES FMHA_PASS=forward
  LIBRARIES ck_tile_fmha_harness ck_tile_fmha_fwd_instances)
ck_tile_add_example(fmha_bwd SOURCES main.cpp DEFINES FMHA_PASS=backward
  LIBRARIES ck_tile_fmha_harness ck_tile_fmha_fwd_instances ck_tile_fmha_bwd_instances)
