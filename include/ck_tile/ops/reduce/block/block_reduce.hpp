// CK Tile's path to `block_tile_reduce` and `block_tile_reduce_sync`.
#pragma once

#include "ck_tile/ops/reduce.hpp"
