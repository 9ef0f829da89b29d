# For `pip install`: without GPU_TARGETS, the package is built for this machine's GPU. The scripts
# know how to find that, and ROCm's compiler.
if(NOT SKBUILD)
  return()
endif()

function(ask_scripts result command)
  execute_process(COMMAND bash -c "source script/common.sh; ${command}"
                  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE answer
                  ERROR_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_STRIP_TRAILING_WHITESPACE)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

if(NOT GPU_TARGETS)
  ask_scripts(GPU_TARGETS "native_target 2>/dev/null")
  if(NOT GPU_TARGETS)
    ask_scripts(reason explain_unused_gpu)
    message(FATAL_ERROR "There is no GPU here to build for. Name the targets instead, as in "
                        "`GPU_TARGETS=gfx942 pip install .`, or gfx90a,gfx1100, or sm_90a.\n${reason}")
  endif()
endif()
message(STATUS "Building ck_tile for ${GPU_TARGETS}")

if(GPU_TARGETS MATCHES "gfx" AND NOT CMAKE_HIP_COMPILER AND NOT DEFINED ENV{HIPCXX})
  ask_scripts(compiler "find_hip; echo \"$hip_compiler\"")
  if(EXISTS "${compiler}")
    set(CMAKE_HIP_COMPILER "${compiler}" CACHE FILEPATH "HIP compiler")
    if(NOT DEFINED ENV{CXX})
      set(CMAKE_CXX_COMPILER "${compiler}" CACHE FILEPATH "C++ compiler")
    endif()
  else()
    message(FATAL_ERROR "${GPU_TARGETS} needs ROCm 6.4 or later, in /opt/rocm or ROCM_PATH, or its "
                        "clang++ in HIPCXX. For the emulator, run script/setup.sh in a checkout.")
  endif()
endif()
