// NumPy arrays in and out.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <span>
#include <vector>

namespace keima {

namespace nb = nanobind;

template <typename T>
using Input = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <typename T>
using Output = nb::ndarray<nb::numpy, T>;

template <typename T>
std::span<const T> view(const Input<T>& array) {
    return {array.data(), array.size()};
}

// An array whose every element the caller will write.
template <typename T>
Output<T> allocate(std::initializer_list<size_t> shape) {
    size_t count = 1;
    for (size_t length : shape) count *= length;
    T* data = new T[count];
    nb::capsule owner(data, [](void* memory) noexcept { delete[] static_cast<T*>(memory); });
    return Output<T>(data, shape, owner);
}

template <typename T>
Output<T> to_array(const std::vector<T>& values) {
    auto array = allocate<T>({values.size()});
    std::copy(values.begin(), values.end(), array.data());
    return array;
}

}  // namespace keima
