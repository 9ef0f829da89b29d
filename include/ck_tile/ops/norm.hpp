// RMSNorm and LayerNorm, forward and backward, and the quantisers.
#pragma once

#include "ck_tile/ops/norm/api/instances.hpp"
