// A mixture of experts: routing, and the experts' two products in one call.
#pragma once

#include "ck_tile/ops/moe/api/instances.hpp"
