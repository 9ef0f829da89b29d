#include "engine/check/vector_clock.hpp"

#include <algorithm>
#include <numeric>

namespace ck_emu::engine {
namespace {

constexpr unsigned clock_branches = 4;

u64 weight_of(const std::vector<Progress>& waves) {
    u64 sum = 0;
    for (const Progress& wave : waves)
        sum += std::accumulate(wave.seen.begin(), wave.seen.end(),
                               wave.reads + wave.writes + wave.visible);
    return sum;
}

} // namespace

void Progress::join(const Progress& other) {
    reads = std::max(reads, other.reads);
    writes = std::max(writes, other.writes);
    visible = std::max(visible, other.visible);
    for (u64 number : other.seen)
        for (u64& kept : seen) {
            if (number == kept) break;
            if (number > kept) std::swap(number, kept);
        }
}

/// The root is workgroup 0. Workgroup n > 0 is number (n - 1) / 4 below child (n - 1) % 4.
struct VectorClock::Node {
    std::shared_ptr<const std::vector<Progress>> waves;
    std::array<Link, clock_branches> children;
    u64 weight = 0;
};

VectorClock::Link VectorClock::add(const Link& link, u64 workgroup, std::vector<Progress>& waves) {
    Node node = link != nullptr ? *link : Node{};
    if (workgroup != 0) {
        Link& child = node.children[(workgroup - 1) % clock_branches];
        node.weight -= child != nullptr ? child->weight : 0;
        child = add(child, (workgroup - 1) / clock_branches, waves);
        node.weight += child->weight;
    } else {
        if (node.waves != nullptr) {
            node.weight -= weight_of(*node.waves);
            for (std::size_t i = 0; i < waves.size(); ++i) waves[i].join((*node.waves)[i]);
        }
        node.weight += weight_of(waves);
        node.waves = std::make_shared<const std::vector<Progress>>(std::move(waves));
    }
    if (link != nullptr && node.weight == link->weight) return link;
    return std::make_shared<const Node>(std::move(node));
}

VectorClock::Link VectorClock::join(const Link& left, const Link& right) {
    if (left == right || right == nullptr) return left;
    if (left == nullptr) return right;
    Node node{left->waves != nullptr ? left->waves : right->waves, {}};
    if (right->waves != nullptr && right->waves != node.waves) {
        std::vector<Progress> waves = *node.waves;
        for (std::size_t i = 0; i < waves.size(); ++i) waves[i].join((*right->waves)[i]);
        node.waves = std::make_shared<const std::vector<Progress>>(std::move(waves));
    }
    if (node.waves != nullptr) node.weight = weight_of(*node.waves);
    for (unsigned i = 0; i < clock_branches; ++i) {
        node.children[i] = join(left->children[i], right->children[i]);
        if (node.children[i] != nullptr) node.weight += node.children[i]->weight;
    }
    if (node.weight == left->weight) return left;
    return node.weight == right->weight ? right : std::make_shared<const Node>(std::move(node));
}

const Progress* VectorClock::find(u64 workgroup, unsigned wave) const {
    const Node* node = root_.get();
    for (u64 rest = workgroup; rest != 0 && node != nullptr; rest = (rest - 1) / clock_branches)
        node = node->children[(rest - 1) % clock_branches].get();
    return node != nullptr && node->waves != nullptr ? &(*node->waves)[wave] : nullptr;
}

u64 VectorClock::weight() const { return root_ != nullptr ? root_->weight : 0; }

const VectorClock& value_of(const LazyClock* clock) {
    // Never destroyed, since a launch can still run while the program exits.
    static const auto& nothing = *new VectorClock;
    if (clock == nullptr) return nothing;
    // A chain of joins may be too long for recursion.
    std::vector<const LazyClock*> unfinished;
    while (clock->left_ != nullptr) {
        const LazyClock& join = unfinished.empty() ? *clock : *unfinished.back();
        if (join.left_->left_ != nullptr || join.right_->left_ != nullptr) {
            unfinished.push_back(join.left_->left_ != nullptr ? join.left_ : join.right_);
            continue;
        }
        join.value_ = join.left_->value_;
        join.value_.join(join.right_->value_);
        join.left_ = nullptr;
        if (!unfinished.empty()) unfinished.pop_back();
    }
    return clock->value_;
}

} // namespace ck_emu::engine
