// Where each key of one sequence and head lies, in a tensor like K that may be paged.
#pragma once

#include "ck_tile/core/arch/memory.hpp"
#include "ck_tile/ops/fmha/block/slice.hpp"

namespace ck_tile::detail::fmha {

/// With `MayBePaged`, the call decides.
template <class T, bool MayBePaged>
class KeyRows {
public:
    template <bool PacksHeads>
    CK_TILE_DEVICE KeyRows(const FmhaInput& tensor, const FmhaKvCache& cache,
                           const FmhaSlice<PacksHeads>& slice)
        : strides_(tensor.strides), page_size_(cache.page_size), last_page_(cache.entries - 1) {
        if (MayBePaged && cache.paged()) {
            pages_ = cache.page_table + slice.keys.batch * cache.page_table_stride;
            data_ = static_cast<const T*>(tensor.data) + slice.head_k * strides_.head;
        } else {
            data_ = slice.template first_key<const T>(tensor);
        }
    }

    CK_TILE_DEVICE const FmhaStrides& strides() const { return strides_; }

    /// The address of `key`, which is the same in all lanes. Unless `is_read`, the page table is
    /// left alone and the address means nothing.
    CK_TILE_DEVICE const T* address(index_t key, bool is_read = true) const {
        if (!MayBePaged || pages_ == nullptr || !is_read) return data_ + key * strides_.row;
        const auto entry = static_cast<index_t>(static_cast<std::uint32_t>(key) / page_size_);
        // The last page stands in for one outside the pool. `FmhaPoisonKernel` voids the result.
        const auto page = min<std::uint32_t>(load_constant(pages_ + entry), last_page_);
        return data_ + static_cast<index_t>(page) * strides_.batch +
               (key - entry * page_size_) * strides_.row;
    }

private:
    const T* data_;
    const std::int32_t* pages_ = nullptr;
    FmhaStrides strides_;
    index_t page_size_, last_page_;
};

} // namespace ck_tile::detail::fmha
