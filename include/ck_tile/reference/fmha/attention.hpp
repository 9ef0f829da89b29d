// Attention and its gradients in fp64, with every feature. Shares no code with the kernels.
#pragma once

#include "ck_tile/reference/fmha/dropout.hpp"
#include "ck_tile/reference/fmha/matrix.hpp"

#include <functional>
#include <limits>

namespace ck_tile::reference {

/// Where a score is. Row and column count from the start of their sequence.
struct ScorePosition {
    int batch, head, row, column;
};

/// The inputs of attention. The matrices' sizes give the lengths and head dimensions.
struct Attention {
    int heads = 1;
    int heads_k = 1;
    Heads q, k, v;
    double scale = 1;
    double soft_cap = 0;

    /// Empty, or [1 or batch][1 or heads] matrices, each at least as large as its sequences need.
    Heads bias;
    int bias_heads = 1;
    std::vector<double> alibi_slopes; ///< Empty, [heads] or [batch][heads].
    std::vector<double> sinks;        ///< Empty or [heads].

    std::int64_t window_left = -1;
    std::int64_t window_right = -1;
    bool top_left = false;

    double dropout = 0;
    std::uint64_t seed = 0;
    std::uint64_t offset = 0;

    /// A variant's own score function, with its derivative, and its own mask. Each may be empty.
    std::function<double(double, ScorePosition)> score, score_derivative;
    std::function<bool(ScorePosition)> is_visible;

    Heads d_o;   ///< Empty if no gradients are wanted.
    Heads d_lse; ///< Empty, or one column.
    bool wants_d_bias = false;

    int batch() const { return static_cast<int>(q.size()) / heads; }
};

/// The outputs of attention. Those not asked for are empty.
struct AttentionResult {
    Heads o, lse, d_q, d_k, d_v, d_bias;
    Heads d_sinks; ///< One matrix, [1, heads].
};

/// How far errors that every fused kernel makes can move each output.
struct AttentionSensitivity {
    Heads o; ///< When the probabilities are rounded to e4m3.
    /// One column: 1 for a row that has a long, flat tail behind its leading key, whose terms do
    /// not cancel. Errors then average out, so the worst case says too little.
    Heads has_flat_tail;
    /// The rest, when each row's sum of dO * O is wrong by the sum of its terms' magnitudes.
    Heads d_q, d_k, d_bias, d_sinks;
    /// When each LSE is wrong by 1 plus its size, which moves the sink's share of that row's dLSE.
    Heads d_sinks_by_lse;
    /// To be set beforehand: a smaller element of O is rounded as coarsely as this one.
    double least_normal = 0;
};

namespace detail {

/// One query head of one sequence, a few rows at a time. `round` follows every step that an unfused
/// computation would store.
class attention_head {
public:
    Matrix o, lse, d_q, d_k, d_v, d_bias;
    double d_sink = 0;
    Matrix o_swing, has_flat_tail, d_q_swing, d_k_swing, d_bias_swing;
    double d_sink_swing = 0, d_sink_lse_swing = 0;

    attention_head(const Attention& in, int index, Precision round,
                   const AttentionSensitivity* wanted)
        : in_(in), index_(index), batch_(index / in.heads), head_(index % in.heads), round_(round),
          q_(in.q[index]), k_(in.k[index / (in.heads / in.heads_k)]),
          v_(in.v[index / (in.heads / in.heads_k)]), k_transposed_(transposed(k_)),
          dropout_(in.dropout, in.seed, in.offset, batch_, head_) {
        o = Matrix(q_.rows, v_.columns);
        lse = Matrix(q_.rows, 1);
        const bool backward = !in.d_o.empty();
        if (backward) {
            v_transposed_ = transposed(v_);
            d_q = Matrix(q_.rows, q_.columns);
            d_k = Matrix(k_.rows, k_.columns);
            d_v = Matrix(v_.rows, v_.columns);
            if (in.wants_d_bias) d_bias = Matrix(q_.rows, k_.rows);
        }
        if (wanted != nullptr) {
            o_swing = o, has_flat_tail = lse, d_q_swing = d_q, d_k_swing = d_k,
            d_bias_swing = d_bias;
            magnitudes_ = mapped(backward ? q_ : v_, [](double x) { return std::abs(x); });
        }
        for (row0_ = 0; row0_ < q_.rows; row0_ += rows_) {
            rows_ = std::min<std::int64_t>(32, q_.rows - row0_);
            find_scores();
            find_output();
            if (backward) find_gradients();
            if (wanted != nullptr)
                backward ? find_gradient_swings(wanted->least_normal) : find_output_swing();
        }
        for (Matrix* result : {&o, &d_q, &d_k, &d_v}) *result = mapped(std::move(*result), round);
    }

private:
    static constexpr int least_flat_tail = 8192;
    static constexpr double infinity = std::numeric_limits<double>::infinity();

    ScorePosition position(std::int64_t row, std::int64_t column) const {
        return {batch_, head_, static_cast<int>(row), static_cast<int>(column)};
    }

    /// How far right of the diagonal a score is.
    std::int64_t distance(std::int64_t row, std::int64_t column) const {
        return column - row - (in_.top_left ? 0 : k_.rows - q_.rows);
    }

    bool is_visible(std::int64_t row, std::int64_t column) const {
        return (in_.window_left < 0 || -distance(row, column) <= in_.window_left) &&
               (in_.window_right < 0 || distance(row, column) <= in_.window_right) &&
               (!in_.is_visible || in_.is_visible(position(row, column)));
    }

    /// Leaves the scores in `p_` and their derivatives by q . k in `slope_`.
    void find_scores() {
        const auto is_hidden = [&](std::int64_t column) {
            for (std::int64_t i = 0; i < rows_; ++i)
                if (is_visible(row0_ + i, column)) return false;
            return true;
        };
        for (column0_ = 0; column0_ < k_.rows && is_hidden(column0_);) ++column0_;
        for (columns_ = k_.rows - column0_; columns_ > 0 && is_hidden(column0_ + columns_ - 1);)
            --columns_;

        p_ = slope_ = Matrix(rows_, columns_);
        const bool is_fp32 = round_.mantissa_bits == fp32_precision.mantissa_bits;
        (is_fp32 ? add_fp32_product : add_product)({p_}, {q_, row0_}, {k_transposed_, 0, column0_},
                                                   rows_, columns_, q_.columns);
        const Matrix* bias = nullptr;
        if (!in_.bias.empty())
            bias = &in_.bias[(batch_ * in_.bias_heads + head_ % in_.bias_heads) % in_.bias.size()];
        const auto& slopes = in_.alibi_slopes;
        const double alibi = slopes.empty() ? 0 : slopes[index_ % slopes.size()];
        for (std::int64_t i = 0; i < rows_; ++i) {
            for (std::int64_t j = 0; j < columns_; ++j) {
                const std::int64_t row = row0_ + i, column = column0_ + j;
                double s = round_(round_(p_(i, j)) * in_.scale), slope = in_.scale;
                if (in_.soft_cap > 0) {
                    const double t = round_(std::tanh(round_(s / in_.soft_cap)));
                    s = round_(in_.soft_cap * t);
                    slope *= 1 - t * t;
                }
                if (in_.score_derivative) slope *= in_.score_derivative(s, position(row, column));
                if (in_.score) s = round_(in_.score(s, position(row, column)));
                if (bias != nullptr) s = round_(s + (*bias)(row, column));
                if (alibi != 0)
                    s = round_(s - alibi * static_cast<double>(std::abs(distance(row, column))));
                p_(i, j) = is_visible(row, column) ? s : -infinity;
                slope_(i, j) = slope;
            }
        }
    }

    /// Turns `p_` into probabilities.
    void find_output() {
        keep_ = dropped_ = Matrix(rows_, columns_);
        p_sink_.assign(rows_, 0);
        const double sink = in_.sinks.empty() ? -infinity : in_.sinks[head_];
        for (std::int64_t i = 0; i < rows_; ++i) {
            double most = sink;
            for (std::int64_t j = 0; j < columns_; ++j) most = std::max(most, p_(i, j));
            if (most == -infinity) most = 0;
            double sum = std::exp(sink - most);
            for (std::int64_t j = 0; j < columns_; ++j) sum += p_(i, j) = std::exp(p_(i, j) - most);
            lse(row0_ + i, 0) = most + std::log(sum);
            if (sum == 0) continue;
            p_sink_[i] = round_(std::exp(sink - most) / sum);
            for (std::int64_t j = 0; j < columns_; ++j) {
                p_(i, j) = round_(p_(i, j) / sum);
                keep_(i, j) = dropout_.factor(row0_ + i, column0_ + j);
                dropped_(i, j) = round_(p_(i, j) * keep_(i, j));
            }
        }
        add_product({o, row0_}, {dropped_}, {v_, column0_}, rows_, v_.columns, columns_);
    }

    void find_gradients() {
        const Matrix& d_o = in_.d_o[index_];
        add_product({d_v, column0_}, {transposed(dropped_)}, {d_o, row0_}, columns_, v_.columns,
                    rows_);
        Matrix d_s(rows_, columns_);
        add_product({d_s}, {d_o, row0_}, {v_transposed_, 0, column0_}, rows_, columns_, v_.columns);
        for (std::int64_t i = 0; i < rows_; ++i) {
            double mean = in_.d_lse.empty() ? 0 : -in_.d_lse[index_](row0_ + i, 0);
            for (std::int64_t j = 0; j < columns_; ++j) {
                d_s(i, j) = round_(round_(d_s(i, j)) * keep_(i, j));
                mean += p_(i, j) * d_s(i, j);
            }
            d_sink -= round_(p_sink_[i] * mean);
            for (std::int64_t j = 0; j < columns_; ++j) {
                const double d_score = round_(p_(i, j) * (d_s(i, j) - mean));
                if (in_.wants_d_bias) d_bias(row0_ + i, column0_ + j) = d_score;
                d_s(i, j) = round_(d_score * slope_(i, j));
            }
        }
        add_product({d_q, row0_}, {d_s}, {k_, column0_}, rows_, k_.columns, columns_);
        add_product({d_k, column0_}, {transposed(d_s)}, {q_, row0_}, columns_, q_.columns, rows_);
    }

    /// A normal e4m3 number is within 1/16 of what it stands for, and a smaller one within 2^-10. A
    /// kernel must scale a row's largest probability to 32 or more.
    void find_output_swing() {
        Matrix error(rows_, columns_);
        for (std::int64_t i = 0; i < rows_; ++i) {
            double most = p_sink_[i];
            for (std::int64_t j = 0; j < columns_; ++j) most = std::max(most, p_(i, j));
            for (std::int64_t j = 0; j < columns_; ++j)
                error(i, j) = keep_(i, j) * std::clamp(0x1p-15 * most, p_(i, j) / 16, p_(i, j));
        }
        add_product({o_swing, row0_}, {error}, {magnitudes_, column0_}, rows_, v_.columns,
                    columns_);
        if (columns_ > least_flat_tail) find_flat_tails();
    }

    void find_flat_tails() {
        Matrix terms(rows_, v_.columns);
        add_product({terms}, {dropped_}, {magnitudes_, column0_}, rows_, v_.columns, columns_);
        for (std::int64_t i = 0; i < rows_; ++i) {
            const double* const p = &p_(i, 0);
            const double* const leader = std::max_element(p, p + columns_);
            double count = 0, sum = 0, squares = 0;
            for (const double* x = p; x < p + columns_; ++x)
                if (x != leader && *x > 0) count += 1, sum += *x, squares += *x * *x;
            const bool is_flat = count >= least_flat_tail && count * squares <= 2 * sum * sum;
            const bool is_near = count * *leader <= std::exp(14.5) * sum;
            const bool cancels = 2 * row_norm(o, row0_ + i) < row_norm(terms, i);
            has_flat_tail(row0_ + i, 0) = is_flat && is_near && !cancels ? 1 : 0;
        }
    }

    void find_gradient_swings(double least_normal) {
        Matrix error(rows_, columns_);
        for (std::int64_t i = 0; i < rows_; ++i) {
            double terms = 0;
            for (std::int64_t c = 0; c < o.columns; ++c)
                terms += std::abs(in_.d_o[index_](row0_ + i, c)) *
                         std::max(std::abs(o(row0_ + i, c)), least_normal);
            if (!in_.d_lse.empty() && p_sink_[i] > 0)
                d_sink_lse_swing += p_sink_[i] * std::abs(in_.d_lse[index_](row0_ + i, 0)) *
                                    (1 + std::abs(lse(row0_ + i, 0)));
            d_sink_swing += terms * p_sink_[i];
            for (std::int64_t j = 0; j < columns_; ++j) {
                if (in_.wants_d_bias) d_bias_swing(row0_ + i, column0_ + j) = terms * p_(i, j);
                error(i, j) = terms * p_(i, j) * slope_(i, j);
            }
        }
        // A row of dQ meets one error; a row of dK meets one from each query, of either sign.
        add_product({d_q_swing, row0_}, {error}, {k_, column0_}, rows_, k_.columns, columns_);
        add_product({d_k_swing, column0_},
                    {mapped(transposed(error), [](double x) { return std::abs(x); })},
                    {magnitudes_, row0_}, columns_, q_.columns, rows_);
    }

    const Attention& in_;
    int index_, batch_, head_;
    Precision round_;
    const Matrix &q_, &k_, &v_;
    Matrix k_transposed_, v_transposed_, magnitudes_;
    DropoutMask dropout_;

    // The rows in hand, and the columns of which they see any.
    std::int64_t row0_ = 0, rows_ = 0, column0_ = 0, columns_ = 0;
    Matrix p_, slope_, keep_, dropped_;
    std::vector<double> p_sink_;
};

/// Adds up each run of `count` matrices.
inline Heads summed(Heads parts, std::size_t count, Precision round) {
    Heads sums;
    for (std::size_t first = 0; first < parts.size(); first += count) {
        Matrix sum = std::move(parts[first]);
        for (std::size_t part = first + 1; part < first + count; ++part)
            for (std::size_t i = 0; i < sum.values.size(); ++i)
                sum.values[i] += parts[part].values[i];
        sums.push_back(mapped(std::move(sum), round));
    }
    return sums;
}

} // namespace detail

/// Attention and, if `in.d_o` is given, its gradients. With a `precision`, this is the plain
/// unfused computation in that type. `sensitivity` gets the gradients' members if there are
/// gradients, and otherwise the others.
inline AttentionResult attention(const Attention& in, Precision precision = {},
                                 AttentionSensitivity* sensitivity = nullptr) {
    const std::size_t count = in.q.size();
    const Heads blank(count);
    AttentionResult out{blank, blank, blank, blank, blank, blank, {}};
    AttentionSensitivity swing{blank, blank, blank, blank, blank, {}};
    std::vector<double> d_sinks(count), d_sink_swings(count), d_sink_lse_swings(count);
    detail::for_each_on_all_cores(count, [&](std::size_t i) {
        detail::attention_head head(in, static_cast<int>(i), precision, sensitivity);
        out.o[i] = std::move(head.o);
        out.lse[i] = std::move(head.lse);
        out.d_q[i] = std::move(head.d_q);
        out.d_k[i] = std::move(head.d_k);
        out.d_v[i] = std::move(head.d_v);
        out.d_bias[i] = std::move(head.d_bias);
        swing.o[i] = std::move(head.o_swing);
        swing.has_flat_tail[i] = std::move(head.has_flat_tail);
        swing.d_q[i] = std::move(head.d_q_swing);
        swing.d_k[i] = std::move(head.d_k_swing);
        swing.d_bias[i] = std::move(head.d_bias_swing);
        d_sinks[i] = head.d_sink;
        d_sink_swings[i] = head.d_sink_swing;
        d_sink_lse_swings[i] = head.d_sink_lse_swing;
    });

    const std::size_t group = in.heads / in.heads_k;
    out.d_k = detail::summed(std::move(out.d_k), group, precision);
    out.d_v = detail::summed(std::move(out.d_v), group, precision);
    swing.d_k = detail::summed(std::move(swing.d_k), group, {});
    if (in.d_o.empty()) out.d_q = out.d_k = out.d_v = {};
    if (in.d_o.empty() || !in.wants_d_bias) out.d_bias = {};
    if (!in.d_o.empty() && !in.sinks.empty()) {
        out.d_sinks = swing.d_sinks = swing.d_sinks_by_lse = {Matrix(1, in.heads)};
        for (std::size_t i = 0; i < count; ++i) {
            out.d_sinks[0].values[i % in.heads] += d_sinks[i];
            swing.d_sinks[0].values[i % in.heads] += d_sink_swings[i];
            swing.d_sinks_by_lse[0].values[i % in.heads] += d_sink_lse_swings[i];
        }
    }
    if (sensitivity != nullptr) *sensitivity = std::move(swing);
    return out;
}

/// Rotates the first `2 * cos.columns` columns of `row` by the angles at `position`.
inline void rotate(double* row, const Matrix& cos, const Matrix& sin, std::int64_t position,
                   bool interleaved) {
    for (std::int64_t i = 0; i < cos.columns; ++i) {
        double& x = row[interleaved ? 2 * i : i];
        double& y = row[interleaved ? 2 * i + 1 : i + cos.columns];
        const double rotated_x = x * cos(position, i) - y * sin(position, i);
        y = x * sin(position, i) + y * cos(position, i);
        x = rotated_x;
    }
}

} // namespace ck_tile::reference
