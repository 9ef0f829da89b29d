// The arguments of the attention calls. Plain C++, meant for designated initialisers.
#pragma once

#include "ck_tile/core/arch/target.hpp"
#include "ck_tile/host/data_type.hpp"
#include "ck_tile/host/workspace.hpp"
#include "ck_tile/ops/fmha/block_lists.hpp"
#include "ck_tile/ops/fmha/parameters.hpp"

#include <optional>
#include <span>

namespace ck_tile {

using FmhaWorkspace = device_workspace;

/// A measured choice for one call, used in place of the cost model. `fmha_tuning_entry` makes one.
struct FmhaTuningEntry {
    target where{};
    char call[160] = {}; ///< The pass, the type, the mask and the features, as one word.
    FmhaShape shape{};
    index_t splits = 1;
    char config[160] = {}; ///< An instance's `fmha_name`.

    [[nodiscard]] bool selects(const auto& instance) const {
        return where == instance.arch && __builtin_strcmp(config, fmha_name(instance).text) == 0;
    }
};

/// O = dropout(softmax(mask(scores(Q K^T)))) V. A row that sees nothing gets O = 0 and LSE = -inf.
struct FmhaFwdArgs {
    data_type type = data_type::bf16; ///< Of Q, K and V.
    data_type output_type = type;     ///< May differ for fp8 inputs only.
    /// Of K and V, where they hold fp8 beside a 16-bit Q. See `scales`.
    std::optional<data_type> cache_type{};
    FmhaShape shape{};
    FmhaInput q{};              ///< [batch, heads, seqlen_q, head_dim]
    FmhaInput k{};              ///< [batch, heads_k, seqlen_k, head_dim]
    FmhaInput v{};              ///< [batch, heads_k, seqlen_k, head_dim_v]
    FmhaOutput o{};             ///< [batch, heads, seqlen_q, head_dim_v]
    FmhaRowValues<float> lse{}; ///< Optional: the natural log of each row's softmax denominator.
    FmhaMask mask{};
    FmhaScores scores{};
    FmhaDropout dropout{};
    FmhaLengths queries{}; ///< For Q, O and LSE.
    FmhaLengths keys{};    ///< For K and V.
    FmhaKvCache cache{};
    FmhaScales scales{};
    FmhaBlockLists blocks{}; ///< For block-sparse attention, which needs a workspace.
    /// Host address of the problem's `Variant` object, which the call copies. Needed only if that
    /// has members.
    const void* variant = nullptr;
    /// Parts into which the keys are split. 0 lets the library choose, if there is a workspace.
    index_t splits = 0;
    FmhaWorkspace workspace{};    ///< See `fmha_fwd_workspace_bytes`.
    const char* config = nullptr; ///< Considers only the instance whose `fmha_name` this is.
    std::span<const FmhaTuningEntry> tuning{};
    /// A sequence's bits then do not depend on what else is in the batch. `tuning` is not used.
    bool deterministic = false;
};

/// The gradients of a forward call. All but `d_lse` and `d_sinks` have the type of Q.
struct FmhaBwdArgs {
    /// The call as it was made, with `o` and `lse` as it left them. Its `workspace`, `config` and
    /// `tuning` are not used.
    FmhaFwdArgs forward{};
    FmhaInput d_o{};
    FmhaRowValues<const float> d_lse{}; ///< Optional.
    FmhaOutput d_q{};
    FmhaOutput d_k{}; ///< Summed over the query heads of a group, as `d_v` is.
    FmhaOutput d_v{};
    /// Optional: [batch, heads, seqlen_q, seqlen_k], even if the bias repeats. Hidden scores get 0.
    FmhaOutput d_bias{};
    float* d_sinks = nullptr;     ///< Optional: [heads], summed over batches and rows.
    bool deterministic = false;   ///< The same bits on every run.
    FmhaWorkspace workspace{};    ///< See `fmha_bwd_workspace_bytes`.
    const char* config = nullptr; ///< Considers only the instance whose `fmha_name` this is.
    std::span<const FmhaTuningEntry> tuning{};
};

/// Writes new keys and values behind those that a cache holds, rotating keys and queries if asked.
struct FmhaAppendKvArgs {
    data_type type = data_type::bf16;
    /// Of `k` and `v`, where they hold fp8 and the other tensors are 16-bit. Each value is divided
    /// by its scale and rounded to nearest even, and saturates.
    std::optional<data_type> cache_type{};
    FmhaShape shape{}; ///< That of the attention call to come: `seqlen_k` is a sequence's capacity.
    index_t new_rows = 0;
    FmhaInput new_k{}; ///< [batch, heads_k, new_rows, head_dim]
    FmhaInput new_v{}; ///< [batch, heads_k, new_rows, head_dim_v]
    FmhaOutput k{};
    FmhaOutput v{};
    /// [batch]: the rows already in use, which are left as they are. Nothing is written for a
    /// negative count, past the capacity, or to a slot or page that the cache lacks.
    const std::int32_t* used = nullptr;
    FmhaKvCache cache{};
    FmhaRotary rotary{};
    FmhaInput q{};          ///< Optional, with `rotary`.
    FmhaOutput rotated_q{}; ///< May be the same tensor as `q`.
    /// Query `i` is at position `used + i`, as under a causal mask; otherwise all are at `used`.
    bool queries_advance = true;
    FmhaHeadValues k_scales{}, v_scales{}; ///< With `cache_type`: as in `FmhaScales`.
    /// [batch + 1], where `cache.page_table` is a flat list of `total_rows` rows. A sequence's part
    /// of it has room for the new rows.
    const std::int32_t* cu_seqlens = nullptr;
    index_t total_rows = 0;
};

} // namespace ck_tile
