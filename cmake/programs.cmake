# Functions that add our own libraries and programs.
#
# A .hip source is compiled as HIP or CUDA, in one pass for the host and one for every target.
# A .cpp source is plain C++ and is compiled once, so whatever launches no kernel belongs there.
# TARGETS narrows GPU_TARGETS to those chips or families; if that leaves none, the function adds nothing.

# Sets `result` to the targets being built that the arguments name, alone or by their family, or to
# all without any.
function(ck_tile_select_targets result)
  set(selected "")
  foreach(chip IN LISTS CK_TILE_TARGETS)
    if(NOT ARGN OR chip IN_LIST ARGN OR CK_TILE_FAMILY_${chip} IN_LIST ARGN)
      list(APPEND selected ${chip})
    endif()
  endforeach()
  set(${result} ${selected} PARENT_SCOPE)
endfunction()

# Parses the calling function's arguments into arg_*, and sets `targets` from TARGETS.
macro(_ck_tile_parse options single multiple)
  cmake_parse_arguments(PARSE_ARGV 1 arg "${options}" "${single}" "TARGETS;${multiple}")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "${CMAKE_CURRENT_FUNCTION}: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  ck_tile_select_targets(targets ${arg_TARGETS})
endmacro()

# Applies the caller's SOURCES, LIBRARIES, DEFINES and `targets` to the CMake target `name`.
function(_ck_tile_configure name)
  target_sources(${name} PRIVATE ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_LIBRARIES} ck_tile_options)
  target_compile_definitions(${name} PUBLIC ${arg_DEFINES})
  list(FILTER arg_SOURCES INCLUDE REGEX "\\.hip$")
  if(arg_SOURCES)
    set_source_files_properties(${arg_SOURCES} PROPERTIES LANGUAGE ${CK_TILE_GPU_LANGUAGE})
  endif()
  if(CK_TILE_GPU_LANGUAGE STREQUAL "HIP")
    list(JOIN targets "|" wanted)
    list(FILTER GPU_TARGETS INCLUDE REGEX "^(${wanted})")
    set_target_properties(${name} PROPERTIES HIP_ARCHITECTURES "${GPU_TARGETS}")
  endif()
endfunction()

# ck_tile_add_library(<name> SOURCES ... [LIBRARIES ...] [DEFINES ...] [TARGETS ...])
# A static library, built when something links it. Its users inherit LIBRARIES and DEFINES.
function(ck_tile_add_library name)
  _ck_tile_parse("" "" "SOURCES;LIBRARIES;DEFINES")
  if(targets)
    add_library(${name} STATIC EXCLUDE_FROM_ALL)
    _ck_tile_configure(${name})
    target_include_directories(${name} PUBLIC "${PROJECT_SOURCE_DIR}/example")
  endif()
endfunction()

# ck_tile_add_example(<name> SOURCES ... [LIBRARIES ...] [DEFINES ...] [TARGETS ...])
# The program bin/tile_example_<name>.
function(ck_tile_add_example name)
  _ck_tile_parse("" "" "SOURCES;LIBRARIES;DEFINES")
  if(targets)
    add_executable(tile_example_${name})
    _ck_tile_configure(tile_example_${name})
    target_include_directories(tile_example_${name} PRIVATE "${PROJECT_SOURCE_DIR}/example")
  endif()
endfunction()

# Adds every folder below the current one that has a CMakeLists.txt.
macro(ck_tile_add_subdirectories)
  file(GLOB folders CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
  list(TRANSFORM folders REPLACE "/CMakeLists.txt$" "")
  foreach(folder IN LISTS folders)
    add_subdirectory(${folder})
  endforeach()
endmacro()
