// The tile API: numbers, containers, views, distributions and tile operations.
#pragma once

#include "ck_tile/core/arch/convert.hpp"
#include "ck_tile/core/arch/lane_exchange.hpp"
#include "ck_tile/core/arch/math.hpp"
#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/numeric/philox.hpp"
#include "ck_tile/core/tensor/bulk_storer.hpp"
#include "ck_tile/core/tensor/convert_layout.hpp"
#include "ck_tile/core/tensor/elementwise.hpp"
#include "ck_tile/core/tensor/load_store.hpp"
#include "ck_tile/core/tensor/load_transpose.hpp"
#include "ck_tile/core/tensor/reduce.hpp"
#include "ck_tile/core/tensor/slice.hpp"
#include "ck_tile/core/tensor/stage_ring.hpp"
#include "ck_tile/core/tensor/update.hpp"
