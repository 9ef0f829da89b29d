// One call of an operator from Python: its arguments, its device and stream, and its memory.
#pragma once

#include "ck_tile/host/runtime.hpp"
#include "ck_tile/host/status.hpp"
#include "ck_tile/host/workspace.hpp"
#include "tensor.hpp"

#include <vector>

namespace ck_tile::python {

/// The first tensor that is read makes its device the current one, and all others must be there.
/// On a GPU nothing waits or reads device memory, so a call can be captured in a graph.
///
/// Under ck-emu, CPU tensors stand in for the device's. Their storage is registered with the
/// runtime until the call ends, and the call waits for its kernels. PyTorch's own work, such as
/// `copy`, does not wait for them, so it must not read what this call's kernels write.
class Call {
public:
    /// `arguments` is an `Operator` of _operator.py, and `outputs` is what its `outputs` made.
    Call(nb::handle arguments, nb::handle outputs) : arguments_(arguments), outputs_(outputs) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    /// A tensor among the arguments, as it is.
    Tensor tensor(Name field);
    /// Whether it is there, which is quicker to ask.
    [[nodiscard]] bool has(Name field) const { return !attribute(arguments_, field).is_none(); }
    /// The same, or a copy if its last dimension is not dense.
    Tensor input(Name field);
    /// The same after checking its shape and type.
    Tensor input(Name field, const Dimensions& shape, nb::handle dtype);
    /// An argument that is a number or a flag.
    template <class T>
    T value(Name field) const {
        const nb::object given = attribute(arguments_, field);
        T converted{};
        if (!nb::try_cast(given, converted))
            raise(PyExc_ValueError, "%s is %R, which has the wrong type or is out of range",
                  field.text, given.ptr());
        return converted;
    }
    /// An output, or None if there are not so many.
    Tensor output(std::size_t index);

    /// A tensor that the binding made, which then lives until the call ends.
    Tensor adopt(const char* name, nb::object object);
    /// A contiguous copy in fresh memory.
    Tensor copy(const Tensor& original);
    /// Memory from PyTorch's allocator, which reuses it only in the order of the stream.
    device_workspace workspace(std::size_t bytes);

    /// The device's number, or -1 under ck-emu.
    [[nodiscard]] int device() const { return device_; }
    /// PyTorch's current stream on the device.
    [[nodiscard]] runtime::stream_t stream() const { return stream_; }
    /// Under ck-emu, waits for the kernels and raises their error.
    void finish() const;

private:
    void enter_device(const Tensor& first);
    void share_with_emulator(const Tensor& tensor);

    static constexpr int cpu = -1; ///< As `Tensor.get_device` has it.

    nb::handle arguments_, outputs_;
    std::vector<nb::object> tensors_;
    const char* first_name_ = nullptr;
    int device_ = cpu, previous_device_ = cpu;
    runtime::stream_t stream_ = nullptr;
    std::vector<void*> shared_;
};

/// Raises a failure: ValueError for a broken rule, NotImplementedError if no kernel serves the
/// call, and RuntimeError otherwise.
void check(const status& outcome);

/// An object of this type at namespace scope gives the `Operator` of that name its kernels.
struct Binding {
    const char* name;
    void (*run)(Call&);

    Binding(const char* name, void (*run)(Call&)) : name(name), run(run) { all().push_back(this); }
    static std::vector<const Binding*>& all() {
        static std::vector<const Binding*> bindings;
        return bindings;
    }
};

} // namespace ck_tile::python
