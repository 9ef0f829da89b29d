// Everything for the host side: launching, device memory, host tensors, checking and flags.
#pragma once

#include "ck_tile/host/arg_parser.hpp"
#include "ck_tile/host/check_err.hpp"
#include "ck_tile/host/data_type.hpp"
#include "ck_tile/host/device_memory.hpp"
#include "ck_tile/host/device_prop.hpp"
#include "ck_tile/host/fill.hpp"
#include "ck_tile/host/host_tensor.hpp"
#if defined(__HIP__) || defined(__CUDACC__)
#include "ck_tile/host/launch.hpp"
#include "ck_tile/host/tile_source.hpp"
#endif
#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"
#include "ck_tile/host/timer.hpp"
