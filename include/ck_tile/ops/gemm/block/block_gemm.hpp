// A product of tiles by a group of warps, and the loaders that suit its operands.
#pragma once

#include "ck_tile/core/pipeline/source/tile_loader.hpp"
#include "ck_tile/ops/gemm/block/warp_block_gemm.hpp"
#include "ck_tile/ops/gemm/block/warpgroup_block_gemm.hpp"

namespace ck_tile {

/// The warps that issue one instruction together, for these settings of a `BlockGemmConfig`: four
/// with wgmma, and otherwise one.
template <target Target, class A, class B>
CK_TILE_HOST_DEVICE constexpr index_t warps_per_instruction(index_t instruction, mma_form form) {
    return traits_of(Target).matrix == matrix_unit::wgmma && detail::has_tensor_core_types<A, B> &&
                   form == mma_form::automatic && (instruction == 0 || instruction == 64)
               ? 4
               : 1;
}

/// c[m, n] += a[m, k] * transpose(b[n, k]), as `gemm.mma(c, a, b).wait()`, for a `BlockGemmConfig`.
/// If A will be the result of another product, pass that one's `c_distribution` as `Source`: this
/// product then takes its order of k from it, and the result needs no rearranging.
template <target Target, class A, class B, auto Config, class Source = void>
using BlockGemm =
    std::conditional_t<warps_per_instruction<Target, A, B>(Config.instruction, Config.form) == 4,
                       detail::WarpgroupBlockGemm<Target, A, B, Config>,
                       detail::WarpBlockGemm<Target, A, B, Config, Source>>;

/// Whether `Target` has no matrix instruction for `T`, nor for a type that `T` widens to.
template <target Target, class T>
inline constexpr bool multiplies_on_vector_unit =
    traits_of(Target).matrix == matrix_unit::none ||
    (sizeof(storage_t<T>) == 4 && !detail::has_matrix_instruction<Target, T, T> &&
     !detail::has_matrix_instruction<Target, float, float>);

/// The type in which `Target` multiplies an operand stored as `T` by one stored as `Other`. It is
/// wider for an 8-bit float beside a 16-bit one, or in a format that the target lacks. An
/// `OperandLoader` whose source has the stored type widens each element once, on its way to LDS.
template <target Target, class T, class Other = T>
using computed_t = std::conditional_t<
    !is_8bit_float_v<T> || detail::native_8bit_floats<Target, T, Other>, T,
    std::conditional_t<is_8bit_float_v<Other>, detail::widened_t<Target, T, Other>, Other>>;

/// A side of a product.
enum class gemm_operand { a, b };

/// Which operand an `OperandLoader` fetches, and how. The last seven are as in `loader_config`.
struct OperandLoaderConfig {
    gemm_operand operand;
    bool k_contiguous = true; ///< In global memory.
    bool walks_k = true;      ///< Or else along m or n.
    load_method method = load_method::registers;
    index_t alignment = 16;
    index_t warps = 0; ///< 0: those of the product.
    index_t multicast = 1;
    bool is_read_once = false;
    bool skips_lds = false;
    bool by_element = false;
};

namespace detail {

template <class Gemm, OperandLoaderConfig Config, class Source>
struct operand_loader_for {
    static constexpr bool is_a = Config.operand == gemm_operand::a;
    static constexpr index_t length = is_a ? Gemm::config.m : Gemm::config.n, k = Gemm::config.k;
    CK_TILE_HOST_DEVICE static constexpr auto choose_reader() {
        if constexpr (Gemm::is_asynchronous || Config.skips_lds)
            return std::conditional_t<is_a, typename Gemm::a_distribution,
                                      typename Gemm::b_distribution>{};
        else
            return typename Gemm::template read_distribution<is_a ? 0 : 1>{};
    }
    using reader = decltype(choose_reader());
    using T = std::conditional_t<is_a, typename Gemm::a_type, typename Gemm::b_type>;
    static_assert(Config.k_contiguous || !Config.skips_lds,
                  "ck_tile: an operand that skips LDS must be K-contiguous");
    using type = source_loader<
        Gemm::kTarget, T,
        std::conditional_t<std::is_void_v<Source>, matrix_batch<const storage_t<T>>, Source>,
        loader_config{.rows = Config.k_contiguous ? length : k,
                      .columns = Config.k_contiguous ? k : length,
                      .along = Config.k_contiguous == Config.walks_k ? 1 : 0,
                      .warps = Config.warps > 0 ? Config.warps
                                                : Gemm::config.warps_m* Gemm::config.warps_n,
                      .method = Config.method,
                      .alignment = Config.alignment,
                      .transpose = !Config.k_contiguous && !Gemm::reads_any_major &&
                                   Config.method == load_method::registers,
                      .multicast = Config.multicast,
                      .is_read_once = Config.is_read_once,
                      .skips_lds = Config.skips_lds,
                      .by_element = Config.by_element},
        std::conditional_t<Config.k_contiguous, reader, transposed_distribution<reader>>>;
};

} // namespace detail

/// The loader of the operand of `Gemm` that an `OperandLoaderConfig` names, with an LDS layout that
/// the product reads without conflicts. Its tiles are indexed like the matrix in memory, so pass
/// them through `as_operand`. Without a `Source`, it is a dense matrix of the operand's type.
template <class Gemm, auto Config, class Source = void>
using OperandLoader = typename detail::operand_loader_for<Gemm, Config, Source>::type;

/// A loader's tile as [m or n, k].
template <bool KContiguous, class Tile>
CK_TILE_DEVICE auto as_operand(const Tile& tile) {
    if constexpr (KContiguous)
        return tile;
    else
        return transposed(tile);
}

} // namespace ck_tile
