#include "convolution/winograd.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "convolution/tiles.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace keima {
namespace {

constexpr int kTilesAtOnce = 50;  // so that their terms stay in the second-level cache
constexpr int kSumTerm = 7;       // the term of a tile's outputs that is their plain sum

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

// Terms as floats, with a row of each matrix for each tile.
template <int kLanes>
struct Floats {
    using T = Transforms<kLanes>;
    using Vector = typename T::Vector;
    static constexpr int kTilesPerRow = 1, kRows = 4, kVectors = kLanes == 16 ? 4 : 3;

    explicit Floats(int) {}

    KEIMA_INLINE void store(const Vector& value, float* place) const { T::at(place).lanes = value; }

    static KEIMA_INLINE void add_product(const float& left, const Vector& right, Vector& sum) {
        sum += left * right;
    }
};

template <int kLanes, typename Numbers = Floats<kLanes>>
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
#pragma GCC unroll 24
            for (int n = 0; n < kRows * kVectors; ++n) {
                const Vector factor = T::at(right + n % kVectors * kLanes).lanes;
                Numbers::add_product(left[n / kVectors * p.row_step], factor, sums[n]);
            }
#pragma GCC unroll 24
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
            Prefetch next_input(layer, first + tiles, kTilesAtOnce, features, inputs);
            Prefetch output(layer, first, kTilesAtOnce, result, outputs);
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
                                 const Gradients sums) {
        constexpr int kAtOnce = kTilesAtOnce * Numbers::kTilesPerRow;
        const int inputs = layer.inputs, outputs = layer.outputs;
        const Terms terms(2 * kTileTerms, std::max(inputs, outputs));
        for (size_t first = 0, all = Tile::count(layer); first < all; first += kAtOnce) {
            const int tiles = int(std::min<size_t>(kAtOnce, all - first));
            for (int n = 0; n < tiles; ++n) {
                const Tile tile(layer, first + n);
                const int row = n / Numbers::kTilesPerRow;
                const Numbers numbers(n);
                float* of_inputs = terms.matrix(0) + row * inputs;
                float* of_outputs = terms.matrix(kTileTerms) + row * outputs;
                T::template spread<6>(
                    tile, features, inputs,
                    [&](int term, int channel, const Vector& value) KEIMA_INLINE_LAMBDA {
                        numbers.store(value, of_inputs + term * terms.stride() + channel);
                    });
                T::template spread<4>(
                    tile, gradient, outputs,
                    [&](int term, int channel, const Vector& value) KEIMA_INLINE_LAMBDA {
                        numbers.store(value, of_outputs + term * terms.stride() + channel);
                        if (term == kSumTerm) T::at(sums.biases + channel).lanes += value;
                    });
            }
            const int rows = (tiles + Numbers::kTilesPerRow - 1) / Numbers::kTilesPerRow;
            Prefetch next_input(layer, first + tiles, kAtOnce, features, inputs);
            Prefetch next_gradient(layer, first + tiles, kAtOnce, gradient, outputs);
            for (int term = 0; term < kTileTerms; ++term) {
                next_input.next_part();
                next_gradient.next_part();
                multiply<Numbers::kRows, Numbers::kVectors>(
                    {terms.matrix(term), 1, size_t(inputs), terms.matrix(kTileTerms + term),
                     sums.filters + size_t(term) * inputs * outputs, inputs, rows, outputs, true});
            }
        }
    }
};

#ifdef __x86_64__
#define KEIMA_BF16 __attribute__((target("avx512f,avx512bf16")))

// Terms in bf16. The place of one float holds two tiles' terms, whose products are added at once.
struct Bf16Pairs {
    using T = Transforms<16>;
    typedef uint32_t Bits __attribute__((vector_size(64)));
    static constexpr int kTilesPerRow = 2, kRows = 8, kVectors = 3;

    explicit Bf16Pairs(int tile) : is_second(tile % 2) {}

    KEIMA_INLINE void store(const T::Vector& value, float* place) const {
        const Bits rounded = Bits(value) + 0x8000;
        auto& pair = T::at(place);
        pair.lanes = T::Vector(is_second ? Bits(pair.lanes) | rounded >> 16 : rounded & 0xffff0000);
    }

    static KEIMA_BF16 void add_product(const float& left, const T::Vector& right, T::Vector& sum) {
        sum = _mm512_dpbf16_ps(sum, __m512bh(_mm512_set1_ps(left)), __m512bh(right));
    }

    bool is_second;
};

KEIMA_BF16 void run_in_bf16(const Layer& layer, const float* features, const float* gradient,
                            const Gradients& sums) {
    Kernels<16, Bf16Pairs>::run(layer, features, gradient, sums);
}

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

// Intel's processors have the instruction too, but run it no faster than that of floats.
bool has_fast_bf16() {
#ifdef __x86_64__
    if (__builtin_cpu_is("amd")) return __builtin_cpu_supports("avx512bf16");
#endif
    return false;
}

void add_gradients(const Layer& layer, const float* features, const float* gradient,
                   const Gradients& sums, int lanes, [[maybe_unused]] bool in_bf16) {
#ifdef __x86_64__
    if (in_bf16) return run_in_bf16(layer, features, gradient, sums);
#endif
    run(lanes, layer, features, gradient, sums);
}

}  // namespace keima
