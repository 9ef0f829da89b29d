// What operators share.
#pragma once

#include "ck_tile/ops/common/tensor_layout.hpp"
