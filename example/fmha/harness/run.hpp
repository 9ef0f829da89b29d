// A case on the device: its buffers, its calls, and the judgement of what they wrote.
#pragma once

#include "fmha/harness/device_tensor.hpp"
#include "fmha/harness/kernels.hpp"

namespace fmha_example {

struct Judgement {
    bool ok = true;
    std::string text; ///< A line for each output and each fault.
};

/// Outputs and workspaces start as NaN between guards. Inputs end where their allocations do. Keys
/// that no query sees hold what gaps hold, and a page of only such keys has an entry of -1.
class Run {
public:
    /// The calls' arguments, which a test may change before it launches.
    ck_tile::FmhaAppendKvArgs append;
    ck_tile::FmhaFwdArgs forward;
    ck_tile::FmhaBwdArgs backward; ///< Its `forward` is replaced by the one above.

    Run(Case test, Inputs inputs, Kernels kernels = linked_kernels());
    explicit Run(const Case& test) : Run(test, make_inputs(test)) {}
    Run(const Run&) = delete;

    /// Puts other values, and lengths that fit, in the same buffers. Workspaces stay as they are.
    void reload(const Case& test, Inputs inputs);

    /// Chooses the kernels and allocates their workspaces. Call it before launching.
    ck_tile::status prepare();
    const std::string& kernel_name() const { return kernel_name_; }

    /// Without forward kernels, a backward case takes O and LSE from the reference.
    ck_tile::status launch_forward(ck_tile::runtime::stream_t stream = nullptr) const;
    ck_tile::status launch_backward(ck_tile::runtime::stream_t stream = nullptr) const;
    /// The forward pass and, if the case has one, the backward pass.
    ck_tile::status launch(ck_tile::runtime::stream_t stream = nullptr) const;

    /// Gives the milliseconds that a function's launches take.
    using Timer = std::function<double(const std::function<void()>&)>;
    /// Times each kernel of the case's pass that serves it, after a `launch`. Returns the fastest.
    ck_tile::FmhaTuningEntry tune(const Timer& timer) const;

    /// These wait for the device.
    AttentionResult results() const;
    Inputs attended() const; ///< The inputs as attention read them: appended and rotated.
    Judgement judge() const;

private:
    void place_cache();
    void place_row_list();
    void allocate_tensors();
    void describe_calls();
    void upload_lengths();
    void upload_block_lists();
    DeviceTensor& allocate(const std::string& name, ck_tile::data_type type,
                           std::array<std::int64_t, 4> extents, Placement placement);
    ck_tile::FmhaWorkspace allocate_workspace(const std::string& name, std::size_t bytes);
    void write_reference_outputs();
    /// The cache's keys or values as they are on the device, wherever in a row they lie.
    Heads read_cache(bool values) const;
    const DeviceTensor& tensor(const std::string& name) const;
    bool is_written(const std::string& name) const;
    /// The keys of sequence `b` that are in its cache before the call and that no query sees.
    bool is_unseen(int b, std::int64_t key) const;
    /// Gives `tensor`'s unseen rows the values of `source`, or with none, the gaps' value.
    Heads with_unseen_rows(Heads tensor, const Heads& source = {}) const;
    bool keys_are_cached() const { return test_.page_size > 0 || test_.cache_slots; }

    /// A small array on the device, which keeps its address when it is given again. Null if empty.
    template <class T, class From>
    const T* table(const std::string& name, const std::vector<From>& values) {
        const std::vector<T> converted(values.begin(), values.end());
        const ck_tile::DeviceMem& memory = tables_.try_emplace(name, converted).first->second;
        memory.ToDevice(converted.data());
        return memory.GetDeviceBuffer<T>();
    }

    Case test_;
    Inputs inputs_;
    Kernels kernels_;
    std::string kernel_name_;
    std::vector<int> query_starts_, key_starts_, slots_, pages_;
    std::map<std::string, DeviceTensor> tensors_;
    std::map<std::string, ck_tile::DeviceMem> tables_;
};

} // namespace fmha_example
