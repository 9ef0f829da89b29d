#pragma once

namespace fmha_example {

enum class Pass { forward, backward };

/// The whole of `tile_example_fmha_fwd` or `_bwd`. Returns the exit status.
int example_main(Pass pass, int argc, const char* const* argv);

} // namespace fmha_example
