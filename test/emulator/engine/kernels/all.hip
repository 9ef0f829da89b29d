// One translation unit, as HIP's headers cost seconds for each target.
#include "arithmetic.hpp"
#include "faults.hpp"
#include "handwritten.hpp"
#include "hazards.hpp"
#include "lanes.hpp"
#include "matrix.hpp"
#include "memory.hpp"
#include "scheduling.hpp"
