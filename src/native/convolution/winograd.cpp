#include "convolution/winograd.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "convolution/tiles.hpp"

namespace keima {
namespace {

constexpr int kTilesAtOnce = 50;  // so that their terms stay in the second-level cache

// The terms of some tiles, as matrices of [tile][channel], in memory that the thread keeps.
class Terms {
public:
    Terms(int matrices, int channels) : stride_(size_t(kTilesAtOnce + 1) * size_t(channels) + 16) {
        thread_local std::vector<float> memory;
        data_ = aligned(memory, stride_ * size_t(matrices));
    }

    float* matrix(int index) const { return data_ + size_t(index) * stride_; }
    size_t stride() const { return stride_; }

private:
    size_t stride_;
    float* data_;
};

// Asks for some tiles' boards, a part at a time, so that memory is read while products are made.
class Prefetch {
public:
    Prefetch(const Layer& layer, size_t first_tile, const float* features, int channels) {
        const size_t all = Tile::count(layer);
        if (first_tile >= all) return;
        const size_t first = Tile(layer, first_tile).first_point;
        const size_t last = Tile(layer, std::min(first_tile + kTilesAtOnce, all) - 1).first_point;
        next_ = features + first * channels;
        lines_ = (last + layer.area() - first) * channels / kLine / kTileTerms;
    }

    KEIMA_INLINE void next_part() {
        for (size_t i = 0; i < lines_; ++i, next_ += kLine) __builtin_prefetch(next_, 0, 1);
    }

private:
    static constexpr size_t kLine = 16;
    const float* next_ = nullptr;
    size_t lines_ = 0;
};

template <int kLanes>
struct Kernels {
    using T = Transforms<kLanes>;
    using Vector = typename T::Vector;

    // out[row][column] is the sum over i of left[row * row_step + i * step] * right[i][column].
    struct Product {
        const float* left;
        size_t row_step, step;
        const float* right;
        float* out;
        int rows, depth, columns;
        bool adds;
    };

    // In blocks of sums that fill the registers. The rows are rounded up to whole blocks.
    template <int kRows, int kVectors>
    static KEIMA_INLINE void multiply(const Product& p, int column = 0) {
        for (; column + kVectors * kLanes <= p.columns; column += kVectors * kLanes)
            for (int row = 0; row < p.rows; row += kRows)
                multiply_block<kRows, kVectors>(p, row, column);
        if constexpr (kVectors > 1) multiply<kRows, kVectors - 1>(p, column);
    }

    template <int kRows, int kVectors>
    static KEIMA_INLINE void multiply_block(const Product& p, int row, int column) {
        const float *left = p.left + row * p.row_step, *right = p.right + column;
        float* out = p.out + size_t(row) * p.columns + column;
        Vector sums[kRows * kVectors] = {};
#pragma GCC unroll 2
        for (int i = 0; i < p.depth; ++i, left += p.step, right += p.columns)
#pragma GCC unroll 20
            for (int n = 0; n < kRows * kVectors; ++n)
                sums[n] +=
                    left[n / kVectors * p.row_step] * T::at(right + n % kVectors * kLanes).lanes;
#pragma GCC unroll 20
        for (int n = 0; n < kRows * kVectors; ++n) {
            auto& place = T::at(out + n / kVectors * p.columns + n % kVectors * kLanes);
            if (p.adds) sums[n] += place.lanes;
            place.lanes = sums[n];
        }
    }

    // A product goes to the matrix before its own, which is free by then.
    static KEIMA_INLINE void run(const Layer layer, const float* features, const float* filters,
                                 const Finish finish, float* result) {
        const int inputs = layer.inputs, outputs = layer.outputs;
        const Terms terms(kTileTerms + 1, std::max(inputs, outputs));
        for (size_t first = 0, all = Tile::count(layer); first < all; first += kTilesAtOnce) {
            const int tiles = int(std::min<size_t>(kTilesAtOnce, all - first));
            for (int n = 0; n < tiles; ++n)
                T::template spread<6>({layer, first + n}, features, inputs,
                                      terms.matrix(1) + n * inputs, terms.stride());
            for (int term = 1; term <= kTileTerms; ++term)  // stale rows might decay to denormals
                std::fill_n(terms.matrix(term) + tiles * inputs, (5 - tiles % 5) % 5 * inputs,
                            0.0f);
            Prefetch next_input(layer, first + tiles, features, inputs);
            Prefetch output(layer, first, result, outputs);
            for (int term = 0; term < kTileTerms; ++term) {
                next_input.next_part();
                output.next_part();
                multiply<5, kLanes == 16 ? 4 : 2>({terms.matrix(term + 1), size_t(inputs), 1,
                                                   filters + size_t(term) * inputs * outputs,
                                                   terms.matrix(term), tiles, inputs, outputs,
                                                   false});
            }
            for (int n = 0; n < tiles; ++n)
                T::collect({layer, first + n}, terms.matrix(0) + n * outputs, terms.stride(),
                           outputs, finish, result);
        }
    }

    static KEIMA_INLINE void run(const Layer layer, const float* features, const float* gradient,
                                 float* sums) {
        const int inputs = layer.inputs, outputs = layer.outputs;
        const Terms terms(2 * kTileTerms, std::max(inputs, outputs));
        for (size_t first = 0, all = Tile::count(layer); first < all; first += kTilesAtOnce) {
            const int tiles = int(std::min<size_t>(kTilesAtOnce, all - first));
            for (int n = 0; n < tiles; ++n) {
                const Tile tile(layer, first + n);
                T::template spread<6>(tile, features, inputs, terms.matrix(0) + n * inputs,
                                      terms.stride());
                T::template spread<4>(tile, gradient, outputs,
                                      terms.matrix(kTileTerms) + n * outputs, terms.stride());
            }
            Prefetch next_input(layer, first + tiles, features, inputs);
            Prefetch next_gradient(layer, first + tiles, gradient, outputs);
            for (int term = 0; term < kTileTerms; ++term) {
                next_input.next_part();
                next_gradient.next_part();
                multiply<4, kLanes == 16 ? 4 : 3>(
                    {terms.matrix(term), 1, size_t(inputs), terms.matrix(kTileTerms + term),
                     sums + size_t(term) * inputs * outputs, inputs, tiles, outputs, true});
            }
        }
    }
};

#ifdef __x86_64__
template <typename... Arguments>
__attribute__((target("avx2,fma"))) void run_on_avx2(Arguments... arguments) {
    Kernels<8>::run(arguments...);
}

template <typename... Arguments>
__attribute__((target("avx512f"))) void run_on_avx512(Arguments... arguments) {
    Kernels<16>::run(arguments...);
}
#endif

template <typename... Arguments>
void run(int lanes, Arguments... arguments) {
#ifdef __x86_64__
    if (lanes == 16) return run_on_avx512(arguments...);
    if (lanes == 8) return run_on_avx2(arguments...);
#endif
    Kernels<4>::run(arguments...);
}

}  // namespace

int widest_lanes() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return 16;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return 8;
#endif
    return 4;
}

void convolve(const Layer& layer, const float* features, const float* filters, const Finish& finish,
              float* result, int lanes) {
    run(lanes, layer, features, filters, finish, result);
}

void add_filter_gradient(const Layer& layer, const float* features, const float* gradient,
                         float* sums, int lanes) {
    run(lanes, layer, features, gradient, sums);
}

}  // namespace keima
