// tile_example_fmha_fwd and tile_example_fmha_bwd: FMHA_PASS says which.
#include "fmha/harness/program.hpp"

int main(int argc, char** argv) {
    return fmha_example::example_main(fmha_example::Pass::FMHA_PASS, argc, argv);
}
