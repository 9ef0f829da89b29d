find_package(nlohmann_json 3 REQUIRED)
ck_tile_add_library(ck_tile_example_common SOURCES guarded_tensor.cpp json.cpp safetensors.cpp)
target_link_libraries(ck_tile_example_common PRIVATE nlohmann_json::nlohmann_json)
set_source_files_properties(json.cpp safetensors.cpp PROPERTIES COMPILE_OPTIONS -O1)
