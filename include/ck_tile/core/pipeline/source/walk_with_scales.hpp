// Keeps an operand's values and its scales at the same step.
#pragma once

#include "ck_tile/core/pipeline/source/scale_loader.hpp"

namespace ck_tile::detail {

/// The base of a loader that has two loaders or streams. A place counts values, also where an
/// `Element` holds two.
template <class Values, class Scales, class Element>
class walk_with_scales {
public:
    CK_TILE_DEVICE walk_with_scales(const auto& values, const auto& scales, const tile_place& place)
        : values_(values, in_elements<Element>(place)), scales_(scales, place) {}

    CK_TILE_DEVICE void advance() {
        values_.advance();
        scales_.advance();
    }
    CK_TILE_DEVICE void advance_unclipped() {
        values_.advance_unclipped();
        scales_.advance_unclipped();
    }
    CK_TILE_DEVICE void clip() {
        values_.clip();
        scales_.clip();
    }

protected:
    Values values_;
    Scales scales_;
};

} // namespace ck_tile::detail
