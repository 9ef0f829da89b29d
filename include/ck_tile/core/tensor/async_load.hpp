// Copying a window of global memory to LDS without passing through registers.
#pragma once

#include "ck_tile/core/arch/sync.hpp"
#include "ck_tile/core/layout/conversion_plan.hpp"
#include "ck_tile/core/tensor/load_store.hpp"

namespace ck_tile {
namespace detail {

/// A descriptor whose lengths and strides are all constants.
template <class Descriptor>
inline constexpr bool has_constant_strides = false;
template <auto... Lengths, auto... Strides, class Vectors>
inline constexpr bool has_constant_strides<
    strided_descriptor<tuple<constant<Lengths>...>, tuple<constant<Strides>...>, Vectors>> = true;

template <class Lds, class Global>
struct async_plan {
    using distribution = typename Global::distribution;
    using target_view = typename memory_traits<Lds>::view;
    using descriptor = typename target_view::descriptor_type;
    using source = vector_access<distribution, typename Global::view_type>;
    static constexpr index_t element_bytes = sizeof(typename Global::DataType), dim = source::dim;
    static constexpr target_traits traits = traits_of(compiling_target);

    /// The longest vector that the distribution and both memories allow.
    CK_TILE_HOST_DEVICE static constexpr index_t vector() {
        if constexpr (has_constant_strides<descriptor>) {
            // Constant strides need no promise.
            index_t run = descriptor{}.stride(dim) == 1 ? source::width : 1;
            for (index_t other = 0; other < descriptor::rank; ++other)
                run = greatest_common_divisor(run, other == dim ? descriptor{}.extent(dim)
                                                                : descriptor{}.stride(other));
            return run;
        } else {
            return greatest_common_divisor(source::width, descriptor::vector_length(dim));
        }
    }
    static constexpr index_t width = vector();

    /// AMD's lanes write side by side. In a swizzled tile each can find what belongs there; in any
    /// other, the distribution must already deal the vectors out that way.
    CK_TILE_HOST_DEVICE static constexpr bool lanes_can_write() {
        if constexpr (traits.has_async_copy) {
            return true;
        } else if constexpr (swizzled<descriptor> && any_view<Lds>) {
            constexpr lds_layout layout = descriptor::layout();
            return descriptor::contiguous_dim == 1 &&
                   std::is_same_v<typename descriptor::lengths,
                                  sequence<layout.rows, layout.columns>> &&
                   distribution::slot_count * distribution::lane_count * distribution::warp_count ==
                       layout.rows * layout.columns;
        } else if constexpr (has_constant_strides<descriptor>) {
            index_t expected = width;
            for (const digit& each : distribution::map().lanes) {
                if (each.dim < 0 || each.stride * descriptor{}.stride(each.dim) != expected)
                    return false;
                expected *= each.length;
            }
            return true;
        } else {
            return false;
        }
    }

    CK_TILE_HOST_DEVICE static constexpr index_t lane_bytes() {
        const index_t bytes = width * element_bytes;
        if (bytes < 4 || element_bytes > 4 || traits.direct_load_bytes == 0 || !lanes_can_write())
            return 0;
        return traits.has_async_copy || bytes == traits.direct_load_bytes ? bytes : 4;
    }
    static constexpr index_t bytes = lane_bytes();
    /// The instructions that make up one vector.
    static constexpr index_t pieces = bytes > 0 ? width* element_bytes / bytes : 0;

    /// The same elements of each warp, dealt out in pieces.
    CK_TILE_HOST_DEVICE static constexpr digit_map piece_map() {
        const digit_map map = distribution::map();
        const index_t piece = width / pieces;
        const digit_list dealt = make_digits(digit{dim, pieces, piece}).push(map.lanes).split();
        digit_map result{map.rank, make_digits(digit{dim, piece, 1}), {}, map.warps};
        for (const digit& each : dealt)
            (result.lanes.size() < distribution::lane_count ? result.lanes : result.slots)
                .push(each);
        digit_list rest = map.slots;
        for (index_t stride = 1; stride < width; stride *= 2)
            rest = without(rest, {dim, 2, stride});
        result.slots.push(rest);
        return result;
    }
};

template <class Lds, class Global>
CK_TILE_DEVICE void copy_through_registers(const Lds& lds, const Global& global) {
    store_tile(without_distribution(lds), load_tile(global));
    // The caller waits only for async copies, and counts on this one being among them.
    s_waitcnt<0, no_wait, 0>();
}

template <class Plan, class Lds, class Global>
CK_TILE_DEVICE void copy_lane_by_lane(const Lds& lds, const Global& global) {
    using distribution = typename Plan::distribution;
    constexpr auto plan = plan_accesses<distribution::rank, distribution::slot_count, Plan::width>(
        distribution::map().slots, Plan::dim);
    const auto from = make_cursor<distribution>(global);
    const auto to = make_cursor<distribution>(lds);
    CK_TILE_UNROLL
    for (index_t i = 0; i < plan.count; ++i) {
        const bool inside = from.contains(plan.offset[i]);
        bool wanted = true;
        if constexpr (requires { to.contains(plan.offset[i]); })
            wanted = to.contains(plan.offset[i]);
        copy_to_lds<Plan::bytes>(lds_address(to.pointer(plan.offset[i])),
                                 inside ? from.pointer(plan.offset[i]) : global.view.buffer.data,
                                 inside, wanted);
    }
}

/// `byte_offset(index)` reaches the global window's element `index` within `buffer`.
template <class Plan, class Lds, class Offset>
CK_TILE_DEVICE void copy_side_by_side(const Lds& lds, const global_buffer& buffer,
                                      Offset byte_offset) {
    using dealt = distribution_of<Plan::piece_map()>;
    constexpr index_t piece = Plan::width / Plan::pieces, lanes = dealt::lane_count;
    const auto warp = static_cast<std::uint32_t>(get_warp_id()) % dealt::warp_count;
    CK_TILE_UNROLL
    for (index_t slot = 0; slot < dealt::slot_count; slot += Plan::width) {
        const std::uint32_t first = (warp * dealt::slot_count + slot) * lanes;
        std::uint32_t offsets[Plan::pieces];
        CK_TILE_UNROLL
        for (index_t i = 0; i < Plan::pieces; ++i) {
            if constexpr (swizzled<typename Plan::descriptor>)
                offsets[i] = byte_offset(Plan::descriptor::layout().element_at(
                    first + (i * lanes + get_lane_id()) * piece));
            else
                offsets[i] = byte_offset(dealt::element_of(warp, get_lane_id(), slot + i * piece));
            offsets[i] -= global_buffer::direct_load_skew<Plan::bytes>(i);
        }
        if constexpr (swizzled<typename Plan::descriptor>) {
            buffer.load_to_lds<Plan::bytes, Plan::pieces>(offsets, lds.buffer.data + first);
        } else {
            const auto corner = lds.origin + dealt::element_of(warp, 0, slot);
            buffer.load_to_lds<Plan::bytes, Plan::pieces>(
                offsets, lds.view.buffer.data + lds.view.descriptor.calculate_offset(corner));
        }
    }
}

template <class Plan, class Lds, class Global>
CK_TILE_DEVICE void copy_by_buffer(const Lds& lds, const Global& global) {
    using view = typename Global::view_type;
    constexpr index_t margin = global_buffer::direct_load_margin;
    check_block_has_warps<distribution_of<Plan::piece_map()>::warp_count>();
    check_vector_promise(global.view, global.origin);
    // A warp's write cannot be dropped in part, and a buffer spans 2 GiB.
    bool is_direct = true;
    if constexpr (any_window<Lds>)
        is_direct = lds.view.descriptor.contains(lds.origin) &&
                    lds.view.descriptor.contains(lds.origin + last_index(typename Lds::lengths{}));
    if constexpr (!strided<typename view::descriptor_type>)
        is_direct &=
            global.view.buffer.size * Plan::element_bytes < global_buffer::outside - margin;

    if (!is_direct) {
        copy_through_registers(lds, global);
    } else if constexpr (strided<typename view::descriptor_type>) {
        const buffer_cursor<view> cursor(global.view, global.origin, {}, typename Global::lengths{},
                                         margin);
        copy_side_by_side<Plan>(lds, cursor.buffer(),
                                [&](const auto& index) { return cursor.byte_offset(index); });
    } else {
        const global_buffer buffer(reinterpret_cast<const char*>(global.view.buffer.data) - margin);
        copy_side_by_side<Plan>(lds, buffer, [&](const auto& index) {
            const auto& descriptor = global.view.descriptor;
            const auto at = global.origin + index;
            const auto bytes = descriptor.calculate_offset(at) * Plan::element_bytes + margin;
            return descriptor.contains(at) ? static_cast<std::uint32_t>(bytes)
                                           : global_buffer::outside;
        });
    }
}

} // namespace detail

/// The bytes that each lane moves with one instruction of `async_load_tile`, or 0 if the copy goes
/// through registers: on a target without the instruction, for vectors under 4 bytes, and on AMD
/// where a warp's vectors do not lie side by side in LDS.
template <class Lds, class Global>
inline constexpr index_t async_load_bytes_v =
    detail::async_plan<remove_cvref_t<Lds>, remove_cvref_t<Global>>::bytes;

/// What one `async_load_tile` adds to `s_waitcnt`'s vmcnt.
template <class Lds, class Global>
inline constexpr index_t async_load_count_v =
    async_load_bytes_v<Lds, Global> == 0
        ? 0
        : remove_cvref_t<Global>::distribution::slot_count *
              static_cast<index_t>(sizeof(typename remove_cvref_t<Global>::DataType)) /
              max(async_load_bytes_v<Lds, Global>, 1);

/// Starts copying `global`, a window with a distribution, to LDS of the same shape. Elements out of
/// range arrive as zeros. All lanes must be active and have the same origins, and the LDS window
/// must be aligned like the vectors. Read the data after `block_sync_lds_direct_load`.
template <detail::tile_memory Lds, detail::any_window Global>
CK_TILE_DEVICE void async_load_tile(const Lds& lds, const Global& global) {
    constexpr bool from_global_to_lds =
        detail::memory_traits<Lds>::view::space == address_space_enum::lds &&
        Global::view_type::space != address_space_enum::lds &&
        !std::is_void_v<typename Global::distribution>;
    static_assert(from_global_to_lds,
                  "ck_tile: async_load_tile copies to a window on "
                  "address_space_enum::lds from a global one with a distribution");
    using tile =
        static_distributed_tensor<typename Global::DataType, typename Global::distribution>;
    using plan = detail::async_plan<Lds, Global>;
    using destination = decltype(detail::without_distribution(lds));
    if constexpr (!detail::tile_fits<tile, destination>) {
        detail::refuse_misfit<tile, destination>();
    } else if constexpr (from_global_to_lds) {
        static_cast<void>(Global::distribution::calculate_index()); // checks the lane count
        if constexpr (plan::bytes == 0)
            detail::copy_through_registers(lds, global);
        else if constexpr (plan::traits.has_async_copy)
            detail::copy_lane_by_lane<plan>(lds, global);
        else if constexpr (detail::any_view<Lds> && !detail::swizzled<typename plan::descriptor>)
            detail::copy_by_buffer<plan>(make_tile_window(lds, typename Global::lengths{}, {}),
                                         global);
        else
            detail::copy_by_buffer<plan>(lds, global);
    }
}

} // namespace ck_tile
