#include "call.hpp"

#include <map>

namespace ck_tile::python {
namespace {

/// How many calls have registered each storage with the emulator. The GIL guards it.
std::map<void*, int>& sharers() {
    static std::map<void*, int> counts;
    return counts;
}

// Only HIP has an emulator.
#if defined(CK_TILE_RUNTIME_CUDA)
void register_memory(void*, std::size_t) {}
void unregister_memory(void*) {}
#else
void register_memory(void* start, std::size_t bytes) {
    runtime::check(hipHostRegister(start, bytes, 0), "sharing a tensor with ck-emu");
}
void unregister_memory(void* start) { static_cast<void>(hipHostUnregister(start)); }
#endif

} // namespace

Call::~Call() {
    for (void* const start : shared_) {
        if (--sharers()[start] > 0) continue;
        sharers().erase(start);
        unregister_memory(start);
    }
    if (previous_device_ == device_) return;
    try {
        call_method(torch("_C"_name), "_cuda_maybeExchangeDevice"_name, previous_device_);
    } catch (nb::python_error& error) {
        error.discard_as_unraisable("ck_tile: restoring the current device");
    }
}

void Call::enter_device(const Tensor& first) {
    const int device = first.device;
    first_name_ = first.name;
    if (attribute(first.object, "is_cuda"_name).ptr() == Py_True) {
        // These are what `torch.cuda.device` and compiled graphs call.
        const nb::object internals = torch("_C"_name);
        previous_device_ =
            nb::cast<int>(call_method(internals, "_cuda_exchangeDevice"_name, device));
        device_ = device;
        stream_ = static_cast<runtime::stream_t>(PyLong_AsVoidPtr(
            call_method(internals, "_cuda_getCurrentRawStream"_name, device).ptr()));
    } else if (attribute(first.object, "is_cpu"_name).ptr() != Py_True || !runtime::is_emulated()) {
        raise(
            PyExc_ValueError,
            "%s is on %S; it must be on a GPU, or on the CPU under ck-emu --arch TARGET -- python",
            first.name, attribute(first.object, "device"_name).ptr());
    }
}

void Call::share_with_emulator(const Tensor& tensor) {
    const nb::object storage = call_method(tensor.object, "untyped_storage"_name);
    void* const start = PyLong_AsVoidPtr(call_method(storage, "data_ptr"_name).ptr());
    if (!sharers().contains(start))
        register_memory(start, nb::cast<std::size_t>(call_method(storage, "nbytes"_name)));
    ++sharers()[start];
    shared_.push_back(start);
}

Tensor Call::adopt(const char* name, nb::object object) {
    Tensor tensor(name, std::move(object));
    const int device = tensor.device;
    if (tensors_.empty()) {
        enter_device(tensor);
        tensors_.reserve(16);
    } else if (device != device_ ||
               (device == cpu && attribute(tensor.object, "is_cpu"_name).ptr() != Py_True)) {
        raise(PyExc_ValueError, "%s is on %S; it must be on %S, as %s is", name,
              attribute(tensor.object, "device"_name).ptr(),
              attribute(tensors_[0], "device"_name).ptr(), first_name_);
    }
    tensors_.push_back(tensor.object);
    if (device_ == cpu && tensor.data != nullptr) share_with_emulator(tensor);
    return tensor;
}

Tensor Call::tensor(Name field) {
    nb::object given = attribute(arguments_, field);
    if (given.is_none()) return Tensor(field.text);
    // A view can negate its elements lazily, as the imaginary part of a conjugate does.
    if (call_method(given, "is_neg"_name).ptr() == Py_True)
        given = call_method(given, "resolve_neg"_name);
    return adopt(field.text, std::move(given));
}

Tensor Call::input(Name field) {
    Tensor given = tensor(field);
    if (!given.has_dense_rows()) given = copy(given);
    return given;
}

Tensor Call::input(Name field, const Dimensions& shape, nb::handle dtype) {
    Tensor given = tensor(field);
    given.require(shape, dtype);
    if (!given.has_dense_rows()) given = copy(given);
    return given;
}

Tensor Call::output(std::size_t index) {
    return index < nb::len(outputs_) ? adopt("an output", outputs_[index]) : Tensor{};
}

Tensor Call::copy(const Tensor& original) {
    return adopt(original.name,
                 call_method(original.object, "clone"_name,
                             nb::arg("memory_format") = torch("contiguous_format"_name)));
}

device_workspace Call::workspace(std::size_t bytes) {
    if (bytes == 0) return {};
    const Tensor memory = adopt("workspace", call_method(tensors_.at(0), "new_empty"_name, bytes,
                                                         nb::arg("dtype") = torch("uint8"_name)));
    return {memory.data, bytes};
}

void Call::finish() const {
    if (device_ == cpu) runtime::check(runtime::synchronize(), "running a kernel on ck-emu");
}

void check(const status& outcome) {
    if (outcome.ok()) return;
    PyObject* kind = PyExc_RuntimeError;
    if (outcome.code() == status_code::invalid_argument) kind = PyExc_ValueError;
    if (outcome.code() == status_code::unsupported) kind = PyExc_NotImplementedError;
    raise(kind, "ck_tile: %s", outcome.message());
}

} // namespace ck_tile::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind's macro declares it
NB_MODULE(_native, module) {
    using namespace ck_tile::python;
#if defined(CK_TILE_RUNTIME_CUDA)
    module.attr("runtime") = "CUDA";
#else
    module.attr("runtime") = "HIP";
#endif
    module.def("is_emulated", ck_tile::runtime::is_emulated);
    for (const Binding* const binding : Binding::all()) {
        module.def(binding->name, [binding](nb::handle arguments, nb::handle outputs) {
            Call call(arguments, outputs);
            binding->run(call);
            call.finish();
        });
    }
}
