// CK Tile's path to `make_kernel` and `launch_kernel`.
#pragma once

#include "ck_tile/host/launch.hpp"
