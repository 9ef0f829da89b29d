set(known_types fp32 fp16 bf16 fp8)
set(known_head_dims 32 48 64 96 128 192 256 512)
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
set(selected_head_dims ${head_dims})
list(GET head_dims -1 largest_head_dim)
list(JOIN head_dims , head_dims)

set(fp32_in_cpp float)
set(fp16_in_cpp half_t)
set(bf16_in_cpp bf16_t)
set(fp8_in_cpp fp8_ocp_t fp8_fnuz_t)

# Compiles instances.hip for some types and the head dimensions above `low` up to `high`, and adds
# the result to ck_tile_fmha_<pass>_instances.
function(add_instances pass part low high)
  set(cpp_types "")
  foreach(type IN LISTS ARGN)
    list(APPEND cpp_types ${${type}_in_cpp})
  endforeach()
  list(JOIN cpp_types , cpp_types)
  set(name ck_tile_fmha_${pass}_${part})
  ck_tile_add_prebuilt(ck_tile_fmha_${pass}_instances ${name} instances.hip)
  set_property(GLOBAL APPEND PROPERTY CK_TILE_FMHA_LIBRARIES ${name})
  list(GET types 0 first)
  target_compile_definitions(${name} PRIVATE
    FMHA_FORWARD=$<STREQUAL:${pass},fwd>
    FMHA_APPENDS=$<AND:$<STREQUAL:${pass},fwd>,$<IN_LIST:${first},${ARGN}>,$<EQUAL:${low},0>>
    FMHA_SET=${CK_TILE_INSTANCES} FMHA_ABOVE=${low} FMHA_UP_TO=${high})
  # In a file, because nvcc splits a definition on its command line at commas.
  file(CONFIGURE OUTPUT ${name}/fmha_selection.hpp
       CONTENT "#define FMHA_TYPES ${cpp_types}\n#define FMHA_HEAD_DIMS ${head_dims}\n")
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}")
endfunction()

foreach(pass fwd bwd)
  add_library(ck_tile_fmha_${pass}_instances INTERFACE)
  if(CK_TILE_INSTANCES STREQUAL "all")
    foreach(type IN LISTS types)
      if("${pass} ${type}" STREQUAL "bwd fp8")
        continue()
      endif()
      # Files of a few head dimensions each keep many cores busy.
      set(low 0)
      foreach(high IN LISTS selected_head_dims)
        if("${type} ${high}" STREQUAL "fp8 512" AND low EQUAL 256)
          continue() # fp8 has no wide kernels.
        endif()
        if(high MATCHES "^(64|128|256|512)$" OR high EQUAL largest_head_dim)
          add_instances(${pass} ${type}_${high} ${low} ${high} ${type})
          set(low ${high})
        endif()
      endforeach()
    endforeach()
  else()
    add_instances(${pass} ${CK_TILE_INSTANCES} 0 ${largest_head_dim} ${types})
  endif()
endforeach()

# Tests may skip a case for want of an instance only where some were left out.
list(JOIN known_head_dims , all_head_dims)
if(CK_TILE_INSTANCES STREQUAL "all" AND head_dims MATCHES ",256,512$")
  set(completeness FMHA_ALL_INSTANCES)
elseif(CK_TILE_INSTANCES STREQUAL "smoke" AND head_dims STREQUAL all_head_dims)
  set(completeness FMHA_SMOKE_INSTANCES)
endif()
set_property(GLOBAL PROPERTY CK_TILE_FMHA_COMPLETENESS ${completeness})
