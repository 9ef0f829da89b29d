# ck-emu: a stand-in for libamdhip64 that executes AMD code objects on the CPU.
# Plain C++: it needs HIP's headers and LLVM's library, and no HIP compiler.
cmake_minimum_required(VERSION 3.21)
project(ck_emu LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

set(ROCM_PATH "$ENV{ROCM_PATH}" CACHE PATH "A ROCm root; only its include/hip is used")
set(CK_EMU_LLVM_ROOT /usr/lib/llvm-22 CACHE PATH "An installation of LLVM 22")
find_path(CK_EMU_HIP_INCLUDE hip/hip_runtime_api.h HINTS ${ROCM_PATH}/include /opt/rocm/include
          REQUIRED)
find_path(CK_EMU_LLVM_INCLUDE llvm/MC/MCInst.h HINTS ${CK_EMU_LLVM_ROOT}/include REQUIRED)
find_library(CK_EMU_LLVM_LIBRARY LLVM-22 HINTS ${CK_EMU_LLVM_ROOT}/lib REQUIRED)

add_library(ck_emu_llvm INTERFACE)
target_include_directories(ck_emu_llvm SYSTEM INTERFACE ${CK_EMU_LLVM_INCLUDE})
target_link_libraries(ck_emu_llvm INTERFACE ${CK_EMU_LLVM_LIBRARY})

add_subdirectory(engine)
add_subdirectory(estimate)
include_directories(${CMAKE_CURRENT_SOURCE_DIR})
# The time goes to the engine, which sets its own level.
add_compile_options(-O1)

# Every call that the headers declare gets a weak definition that fails by name.
set(calls "")
foreach(header hip_runtime_api.h amd_detail/amd_hip_runtime_pt_api.h)
    file(READ ${CK_EMU_HIP_INCLUDE}/hip/${header} text)
    string(REGEX MATCHALL "\nhipError_t[ \n]+hip[A-Za-z0-9_]+" declared "${text}")
    list(APPEND calls ${declared})
endforeach()
list(TRANSFORM calls REPLACE "\nhipError_t[ \n]+(.+)" "CK_EMU_MISSING(\\1)")
list(REMOVE_DUPLICATES calls)
list(JOIN calls "\n" calls)
file(CONFIGURE OUTPUT declared_calls.inc CONTENT "${calls}\n")

add_library(ck_emu_settings OBJECT estimate/parameters.cpp runtime/settings.cpp)

add_library(amdhip64 SHARED
    loader/bundle.cpp loader/code_object.cpp loader/metadata.cpp loader/source_lines.cpp
    runtime/device.cpp runtime/estimate_report.cpp runtime/hostcall.cpp runtime/launch.cpp
    runtime/memory.cpp runtime/report.cpp runtime/streams.cpp
    hip/allocation.cpp hip/copy.cpp hip/device.cpp hip/error.cpp hip/graph.cpp hip/kernel.cpp
    hip/missing.cpp hip/module.cpp hip/stream.cpp)
target_compile_definitions(amdhip64 PRIVATE __HIP_PLATFORM_AMD__)
target_include_directories(amdhip64 SYSTEM PRIVATE ${CK_EMU_HIP_INCLUDE} ${CMAKE_CURRENT_BINARY_DIR})
find_package(Threads REQUIRED)
target_link_libraries(amdhip64 PRIVATE ck_emu_engine ck_emu_estimate ck_emu_settings ck_emu_llvm
                      Threads::Threads)
target_link_options(amdhip64 PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hip/versions.map)
set_target_properties(amdhip64 PROPERTIES SOVERSION 6 LIBRARY_OUTPUT_DIRECTORY lib
                      INSTALL_RPATH_USE_LINK_PATH ON
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/hip/versions.map)
# The name that programs built with ROCm 7 ask for.
add_custom_command(TARGET amdhip64 POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink libamdhip64.so.6 lib/libamdhip64.so.7)

add_executable(ck-emu launcher/main.cpp)
target_link_libraries(ck-emu PRIVATE ck_emu_settings)
set_target_properties(ck-emu PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
add_dependencies(ck-emu amdhip64)

# A folder of its own, so that an installed emulator never hides AMD's library from other programs.
install(TARGETS ck-emu DESTINATION bin)
install(TARGETS amdhip64 DESTINATION lib/ck-emu)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lib/libamdhip64.so.7 DESTINATION lib/ck-emu)
