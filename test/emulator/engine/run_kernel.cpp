// run_kernel NAME ARGUMENT WORKGROUPS: launches NAME(int* data, int ARGUMENT) as workgroups of four
// waves, on 4096 ints with data[i] = i, and prints the first 32.
#include "device.hpp"

#include <cstdio>
#include <numeric>

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    std::vector<int> data(4096);
    std::iota(data.begin(), data.end(), 0);
    try {
        launch(argv[1], std::stoi(argv[3]), 4 * wave_size(), {data, std::stoul(argv[2])});
    } catch (const std::runtime_error& error) {
        std::printf("failed: %s\n", error.what());
        return 1;
    }
    std::printf("data:");
    for (int i = 0; i < 32; ++i) std::printf(" %d", data[i]);
}
