# A user's project in ROCm's older manner: hipcc compiles C++, and AMD's package names the targets.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

find_package(hip REQUIRED)
find_package(ck_tile 0.1 REQUIRED)
add_executable(program ../../install/consumer/small_kernel.hip)
set_source_files_properties(../../install/consumer/small_kernel.hip PROPERTIES LANGUAGE CXX)
target_link_libraries(program PRIVATE hip::device ck_tile::ck_tile)
