// A PyTorch tensor as the bindings see it. It is read through DLPack or its Python methods, so
// the module needs none of PyTorch's headers and serves any version.
#pragma once

#include "ck_tile/host/data_type.hpp"

#include <nanobind/nanobind.h>

namespace ck_tile::python {

namespace nb = nanobind;

/// The name of an attribute. `"shape"_name` makes its Python string once.
struct Name {
    const char* text;
    nb::handle string;
};

template <std::size_t Length>
struct NameLiteral {
    char text[Length];

    constexpr NameLiteral(const char (&given)[Length]) : text{} {
        for (std::size_t i = 0; i < Length; ++i) text[i] = given[i];
    }
};

template <NameLiteral Literal>
Name operator""_name() {
    static const Name name{Literal.text, PyUnicode_InternFromString(Literal.text)};
    return name;
}

inline nb::object attribute(nb::handle object, Name name) {
    return nb::getattr(object, name.string);
}

template <class... Arguments>
nb::object call_method(nb::handle object, Name name, Arguments&&... arguments) {
    return object.attr(name.string)(std::forward<Arguments>(arguments)...);
}

/// An attribute of the module `torch`, such as a dtype.
nb::object torch(Name name);

/// Raises a Python exception. The format is that of `PyErr_Format`, where %S prints an object.
template <class... Arguments>
[[noreturn]] void raise(PyObject* kind, const char* format, Arguments... arguments) {
    PyErr_Format(kind, format, arguments...);
    throw nb::python_error();
}

/// Sizes or strides. A negative index counts from the end, as in Python.
struct Dimensions {
    static constexpr int most = 8;

    int rank = 0;
    long_index_t values[most] = {};

    Dimensions() = default;
    Dimensions(std::initializer_list<long_index_t> given) {
        for (const long_index_t value : given) values[rank++] = value;
    }

    /// A dimension that is not there gives 0.
    long_index_t operator[](int i) const {
        if (i < 0) i += rank;
        return i >= 0 && i < rank ? values[i] : 0;
    }
    [[nodiscard]] Dimensions with(int i, long_index_t value) const {
        Dimensions changed = *this;
        if (i < 0) i += rank;
        if (i >= 0 && i < rank) changed.values[i] = value;
        return changed;
    }
    bool operator==(const Dimensions&) const = default;
};

/// A tensor, or None, which has a null address and passes every check.
struct Tensor {
    const char* name = ""; ///< For messages.
    nb::object object, dtype;
    void* data = nullptr; ///< Null if there are no elements.
    int device = -1;      ///< As `Tensor.get_device` has it.
    Dimensions shape, strides;

    Tensor() = default;
    explicit Tensor(const char* name) : name(name) {}
    /// `given` is not None.
    Tensor(const char* name, nb::object given);

    explicit operator bool() const { return object.is_valid(); }
    [[nodiscard]] int rank() const { return shape.rank; }
    /// The library's name for `dtype`. It raises if there is none.
    [[nodiscard]] data_type type() const;
    /// A size for the library's 32-bit arguments. It raises if that cannot hold it.
    [[nodiscard]] index_t size(int dimension) const;
    /// Whether the elements of the last dimension are adjacent.
    [[nodiscard]] bool has_dense_rows() const {
        return data == nullptr || rank() == 0 || shape[-1] == 1 || strides[-1] == 1;
    }
    template <class T>
    T* as() const {
        return static_cast<T*>(data);
    }

    /// These raise a ValueError that names the tensor and the rule.
    void require(const Dimensions& wanted_shape, nb::handle wanted_dtype) const;
    void require_rank(int wanted, const char* layout) const;
};

} // namespace ck_tile::python
