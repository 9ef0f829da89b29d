#include "tensor.hpp"

#include <nanobind/ndarray.h>

namespace ck_tile::python {
namespace {

void check_rank(const char* name, Py_ssize_t rank) {
    if (rank > Dimensions::most)
        raise(PyExc_ValueError, "%s has %zd dimensions; it may have %d", name, rank,
              Dimensions::most);
}

Dimensions read_dimensions(const char* name, nb::handle tuple) {
    const Py_ssize_t rank = PyTuple_Size(tuple.ptr());
    if (rank < 0) throw nb::python_error();
    check_rank(name, rank);
    Dimensions read;
    for (; read.rank < rank; ++read.rank)
        read.values[read.rank] = PyLong_AsLongLong(PyTuple_GetItem(tuple.ptr(), read.rank));
    return read;
}

/// The start of DLPack's table of C functions, in major version 1.
struct ExchangeTable {
    std::uint32_t major, minor;
    const void *earlier_table, *allocate, *export_tensor, *import_tensor;
    int (*view)(void* tensor, nb::dlpack::dltensor* out); ///< May be null.
};

/// PyTorch's table, or null for a version that has none.
const ExchangeTable* find_exchange_table() {
    const nb::object capsule =
        nb::getattr(torch("Tensor"_name), "__dlpack_c_exchange_api__", nb::none());
    const char* const label = "dlpack_exchange_api";
    if (PyCapsule_IsValid(capsule.ptr(), label) == 0) return nullptr;
    const auto* const table =
        static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule.ptr(), label));
    return table->major == 1 && table->view != nullptr ? table : nullptr;
}

/// Reads the shape, strides, address and any GPU in one step, which is several times quicker than
/// Python's methods. False if DLPack cannot describe the tensor.
bool read_through_dlpack(Tensor& x) {
    static const ExchangeTable* const table = find_exchange_table();
    nb::dlpack::dltensor view;
    if (table == nullptr) return false;
    if (table->view(x.object.ptr(), &view) != 0) {
        PyErr_Clear();
        return false;
    }
    check_rank(x.name, view.ndim);
    x.shape.rank = x.strides.rank = view.ndim;
    for (int i = 0; i < view.ndim; ++i) {
        x.shape.values[i] = view.shape[i];
        x.strides.values[i] = view.strides[i];
    }
    x.data = static_cast<char*>(view.data) + view.byte_offset;
    const int kind = view.device.device_type;
    if (kind == nb::device::cuda::value || kind == nb::device::rocm::value)
        x.device = view.device.device_id;
    return true;
}

nb::list to_list(const Dimensions& dimensions) {
    nb::list list;
    for (int i = 0; i < dimensions.rank; ++i) list.append(dimensions[i]);
    return list;
}

} // namespace

nb::object torch(Name name) {
    static const nb::handle module = nb::module_::import_("torch").release();
    return attribute(module, name);
}

Tensor::Tensor(const char* name, nb::object given) : name(name), object(std::move(given)) {
    dtype = attribute(object, "dtype"_name);
    if (!read_through_dlpack(*this)) {
        shape = read_dimensions(name, attribute(object, "shape"_name));
        strides = read_dimensions(name, call_method(object, "stride"_name));
        data = PyLong_AsVoidPtr(call_method(object, "data_ptr"_name).ptr());
    }
    if (device < 0) device = nb::cast<int>(call_method(object, "get_device"_name));
    for (int i = 0; i < shape.rank; ++i)
        if (shape[i] == 0) data = nullptr;
}

data_type Tensor::type() const {
    using enum data_type;
    static const std::pair<nb::handle, data_type> types[] = {
        {torch("bfloat16"_name).release(), bf16},
        {torch("float16"_name).release(), fp16},
        {torch("float32"_name).release(), fp32},
        {torch("float8_e4m3fn"_name).release(), fp8_ocp},
        {torch("float8_e4m3fnuz"_name).release(), fp8_fnuz},
        {torch("float8_e5m2"_name).release(), bf8_ocp},
        {torch("float8_e5m2fnuz"_name).release(), bf8_fnuz},
        {torch("int8"_name).release(), int8},
        {torch("int32"_name).release(), int32}};
    for (const auto& [theirs, ours] : types)
        if (dtype.is(theirs)) return ours;
    raise(PyExc_ValueError, "%s is %S, for which there are no kernels", name, dtype.ptr());
}

index_t Tensor::size(int dimension) const {
    const long long length = shape[dimension];
    if (length > 0x7fffffff)
        raise(PyExc_ValueError, "%s has a dimension of %lld; it must be under 2^31", name, length);
    return static_cast<index_t>(length);
}

void Tensor::require(const Dimensions& wanted_shape, nb::handle wanted_dtype) const {
    if (!*this) return;
    if (shape != wanted_shape)
        raise(PyExc_ValueError, "%s has shape %S; it must have %S", name, to_list(shape).ptr(),
              to_list(wanted_shape).ptr());
    if (!dtype.is(wanted_dtype))
        raise(PyExc_ValueError, "%s is %S; it must be %S", name, dtype.ptr(), wanted_dtype.ptr());
}

void Tensor::require_rank(int wanted, const char* layout) const {
    if (*this && rank() != wanted)
        raise(PyExc_ValueError, "%s has shape %S; it must be %s", name, to_list(shape).ptr(),
              layout);
}

} // namespace ck_tile::python
