// run_loop NAME WORKGROUPS WAVES TRIPS...: launches NAME(char* data, int trips) on 8 MiB of data,
// once for each count of trips.
#include "../engine/device.hpp"

int main(int argc, char** argv) {
    if (argc < 5) return 2;
    char* data = nullptr;
    require(hipMalloc(&data, 8 << 20));
    for (int i = 4; i < argc; ++i)
        launch(argv[1], std::stoi(argv[2]), 64 * std::stoi(argv[3]),
               {reinterpret_cast<std::size_t>(data), std::stoul(argv[i])});
}
