// 4-bit weights as the tensors of a checkpoint, and their repacking.
#pragma once

#include "gemm/quantized.hpp"

namespace gemm_example {

/// The checkpoint of B, without its pointers.
ck_tile::GemmCheckpoint outline_checkpoint(const Operand& b);

/// What repacking that gives. It throws if the checkpoint is refused.
ck_tile::RepackedWeights plan_repacking(const Operand& b);

/// B's tensors in device memory, in the format of `b.scaling.checkpoint`.
class Checkpoint {
public:
    Checkpoint(const Operand& b, const std::vector<float>& values, const Blocks& blocks);

    /// Repacks them into a new `memory`, and returns that as a B.
    ck_tile::GemmInput repack(DeviceMatrix& memory) const;

    ck_tile::GemmCheckpoint args;

private:
    template <class T>
    const T* upload(const std::vector<T>& host);

    std::vector<ck_tile::DeviceMem> tensors_;
    DeviceMatrix scales_;
};

} // namespace gemm_example
