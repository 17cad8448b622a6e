#include "convolution/quantised.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "convolution/tiles.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace keima {

// Each column is scaled so that no sum of its products with 16-bit numbers overflows 32 bits.
QuantisedFilters::QuantisedFilters(const float* filters, int inputs, int outputs)
    : filters_(size_t(kTileTerms) * inputs * outputs), scales_(size_t(kTileTerms) * outputs) {
    constexpr float kRounder = 3 << 22;  // a float of this size has no digits after its point
    for (size_t term = 0; term < kTileTerms; ++term)
        for (int first = 0; first < outputs; first += 16) {
            const float* columns = filters + term * inputs * outputs + first;
            float sums[16] = {}, most[16] = {}, scales[16];
            for (int i = 0; i < inputs; ++i)
#pragma GCC unroll 1
                for (int n = 0; n < 16; ++n) {
                    const float size = std::abs(columns[i * outputs + n]);
                    sums[n] += size;
                    most[n] = most[n] > size ? most[n] : size;
                }
            for (int n = 0; n < 16; ++n)
                scales[n] =
                    std::max(sums[n] / float(65535 - inputs), std::max(most[n], 1e-20f) / 32767);
            std::copy_n(scales, 16, &scales_[term * outputs + first]);

            int16_t* block = &filters_[(term * outputs + first) * inputs];
            const auto rounded = [&](int i, int n) {
                return int16_t(int(columns[i * outputs + n] / scales[n] + kRounder - kRounder));
            };
            for (int i = 0; i < inputs; i += 2, block += 32)
#pragma GCC unroll 1
                for (int n = 0; n < 16; ++n) {
                    block[2 * n] = rounded(i, n);
                    block[2 * n + 1] = rounded(i + 1, n);
                }
        }
}

#ifdef __x86_64__
namespace {

#define KEIMA_AVX2 __attribute__((target("avx2,fma")))
#define KEIMA_VNNI __attribute__((target("avx512f,avx512bw,avx512dq,avx512vnni")))

constexpr int kRows = 5;          // of a block of sums, which fills the registers
constexpr int kTilesAtOnce = 25;  // so that their terms stay in the second-level cache

// One term's products of tiles, as [tile][input], with filters. Tiles come in whole blocks.
struct Product {
    const int16_t *rows, *filters;
    const float* scales;
    float* out;
    int tiles, inputs, outputs;
};

struct Avx2 {
    using Transform = Transforms<8>;

    // Rounds a tile's [term][channel] floats into a row of each term's matrix. Returns their scale.
    static KEIMA_AVX2 float quantise(const float* terms, int channels, int16_t* rows,
                                     size_t stride) {
        __m256 highest[4] = {};
        for (int i = 0; i < kTileTerms * channels; i += 32)
            for (int n = 0; n < 4; ++n) {
                const __m256 size =
                    _mm256_andnot_ps(_mm256_set1_ps(-0.0f), _mm256_load_ps(terms + i + 8 * n));
                highest[n] = _mm256_max_ps(highest[n], size);
            }
        const __m256 all = _mm256_max_ps(_mm256_max_ps(highest[0], highest[1]),
                                         _mm256_max_ps(highest[2], highest[3]));
        float most = 1e-20f;
        for (int lane = 0; lane < 8; ++lane) most = std::max(most, all[lane]);

        const __m256 factor = _mm256_set1_ps(32767 / most);
        for (int term = 0; term < kTileTerms; ++term, rows += stride)
            for (int channel = 0; channel < channels; channel += 16, terms += 16) {
                const __m256i packed =
                    _mm256_packs_epi32(_mm256_cvtps_epi32(_mm256_load_ps(terms) * factor),
                                       _mm256_cvtps_epi32(_mm256_load_ps(terms + 8) * factor));
                _mm256_store_si256(reinterpret_cast<__m256i*>(rows + channel),
                                   _mm256_permute4x64_epi64(packed, 0b11011000));
            }
        return most / 32767;
    }

    static KEIMA_AVX2 void multiply(const Product p) {
        for (int column = 0; column < p.outputs; column += 16)
            for (int row = 0; row < p.tiles; row += kRows) multiply_block(p, row, column);
    }

    static KEIMA_AVX2 KEIMA_INLINE void multiply_block(const Product& p, int row, int column) {
        typedef int32_t Sums __attribute__((vector_size(32)));
        const int16_t *rows = p.rows + row * p.inputs, *filters = p.filters + column * p.inputs;
        Sums sums[kRows * 2] = {};
#pragma GCC unroll 2
        for (int i = 0; i < p.inputs; i += 2, filters += 32) {
            const auto* weights = reinterpret_cast<const __m256i*>(filters);
#pragma GCC unroll 10
            for (int n = 0; n < kRows * 2; ++n) {
                float pair;  // AMD's load units can broadcast a float, and not an integer
                std::memcpy(&pair, rows + n / 2 * p.inputs + i, sizeof pair);
                sums[n] += Sums(_mm256_madd_epi16(_mm256_castps_si256(_mm256_set1_ps(pair)),
                                                  _mm256_loadu_si256(weights + n % 2)));
            }
        }
#pragma GCC unroll 10
        for (int n = 0; n < kRows * 2; ++n) {
            const int output = column + n % 2 * 8;
            _mm256_store_ps(
                p.out + (row + n / 2) * p.outputs + output,
                __builtin_convertvector(sums[n], __m256) * _mm256_loadu_ps(p.scales + output));
        }
    }
};

// The same with AVX-512 VNNI, which multiplies and adds in one instruction.
struct Vnni {
    using Transform = Transforms<16>;
    typedef int32_t Sums __attribute__((vector_size(64)));
    typedef int16_t Rounded __attribute__((vector_size(32)));

    static KEIMA_VNNI float quantise(const float* terms, int channels, int16_t* rows,
                                     size_t stride) {
        constexpr int kLargerSize = 0b1011;
        __m512 highest[4] = {};
        for (int i = 0; i < kTileTerms * channels; i += 64)
            for (int n = 0; n < 4; ++n)
                highest[n] =
                    _mm512_range_ps(highest[n], _mm512_load_ps(terms + i + 16 * n), kLargerSize);
        const __m512 all =
            _mm512_range_ps(_mm512_range_ps(highest[0], highest[1], kLargerSize),
                            _mm512_range_ps(highest[2], highest[3], kLargerSize), kLargerSize);
        float most = 1e-20f;
        for (int lane = 0; lane < 16; ++lane) most = std::max(most, all[lane]);

        const float factor = 32767 / most;
        for (int term = 0; term < kTileTerms; ++term, rows += stride)
            for (int channel = 0; channel < channels; channel += 16, terms += 16) {
                const auto rounded =
                    Sums(_mm512_maskz_cvtps_epi32(-1, _mm512_load_ps(terms) * factor));
                *reinterpret_cast<Rounded*>(rows + channel) =
                    __builtin_convertvector(rounded, Rounded);
            }
        return most / 32767;
    }

    template <int kVectors = 4>
    static KEIMA_VNNI void multiply(const Product p, int column = 0) {
        for (; column + kVectors * 16 <= p.outputs; column += kVectors * 16)
            for (int row = 0; row < p.tiles; row += kRows) multiply_block<kVectors>(p, row, column);
        if constexpr (kVectors > 1) multiply<kVectors - 1>(p, column);
    }

    template <int kVectors>
    static KEIMA_VNNI KEIMA_INLINE void multiply_block(const Product& p, int row, int column) {
        const int16_t *rows = p.rows + row * p.inputs, *filters = p.filters + column * p.inputs;
        Sums sums[kRows * kVectors] = {};
        // Each block of rows fetches a part of the next term's filters.
        const int ahead = (p.outputs + row / kRows * 16) * p.inputs;
        for (int i = 0; i < p.inputs; i += 2, filters += 32)
#pragma GCC unroll 20
            for (int n = 0; n < kRows * kVectors; ++n) {
                if (n == 0) __builtin_prefetch(filters + ahead, 0, 2);
                int32_t pair;
                std::memcpy(&pair, rows + n / kVectors * p.inputs + i, sizeof pair);
                sums[n] = Sums(_mm512_dpwssd_epi32(
                    __m512i(sums[n]), _mm512_set1_epi32(pair),
                    _mm512_loadu_si512(filters + n % kVectors * 16 * p.inputs)));
            }
#pragma GCC unroll 20
        for (int n = 0; n < kRows * kVectors; ++n) {
            const int output = column + n % kVectors * 16;
            _mm512_store_ps(
                p.out + (row + n / kVectors) * p.outputs + output,
                __builtin_convertvector(sums[n], __m512) * _mm512_loadu_ps(p.scales + output));
        }
    }
};

template <typename Kernels>
KEIMA_INLINE void run(const Layer layer, const float* features, const int16_t* filters,
                      const float* scales, const Finish finish, float* result) {
    using Transform = typename Kernels::Transform;
    thread_local std::vector<float> one_memory, products_memory;
    thread_local std::vector<int16_t> terms_memory;
    const int inputs = layer.inputs, outputs = layer.outputs;
    const size_t stride = size_t(kTilesAtOnce) * inputs + 16;
    const size_t products_stride =
        size_t(kTilesAtOnce) * outputs + sizeof(typename Transform::Vector) / sizeof(float);
    float* one = aligned(one_memory, size_t(kTileTerms) * inputs);
    int16_t* terms = aligned(terms_memory, kTileTerms * stride);
    float* products = aligned(products_memory, kTileTerms * products_stride);
    float tile_scales[kTilesAtOnce];

    for (size_t first = 0, all = Tile::count(layer); first < all; first += kTilesAtOnce) {
        const int tiles = int(std::min<size_t>(kTilesAtOnce, all - first));
        for (int n = 0; n < tiles; ++n) {
            Transform::template spread<6>({layer, first + n}, features, inputs, one, inputs);
            tile_scales[n] = Kernels::quantise(one, inputs, terms + n * inputs, stride);
        }
        Prefetch next_input(layer, first + tiles, kTilesAtOnce, features, inputs);
        Prefetch output(layer, first, kTilesAtOnce, result, outputs);
        for (size_t term = 0; term < kTileTerms; ++term) {
            next_input.next_part();
            output.next_part();
            Kernels::multiply({terms + term * stride, filters + term * outputs * inputs,
                               scales + term * outputs, products + term * products_stride, tiles,
                               inputs, outputs});
        }
        for (int n = 0; n < tiles; ++n)
            Transform::collect({layer, first + n}, products + n * outputs, products_stride, outputs,
                               finish, result, tile_scales[n]);
    }
}

template <typename... Arguments>
KEIMA_AVX2 void run_on_avx2(Arguments... arguments) {
    run<Avx2>(arguments...);
}

template <typename... Arguments>
KEIMA_VNNI void run_on_vnni(Arguments... arguments) {
    run<Vnni>(arguments...);
}

}  // namespace

int widest_quantised_lanes() {
    if (__builtin_cpu_supports("avx512vnni")) return 16;
    return widest_lanes() >= 8 ? 8 : 0;
}

void QuantisedFilters::convolve(const Layer& layer, const float* features, const Finish& finish,
                                float* result, int lanes) const {
    if (lanes == 16)
        return run_on_vnni(layer, features, filters_.data(), scales_.data(), finish, result);
    run_on_avx2(layer, features, filters_.data(), scales_.data(), finish, result);
}
#else
int widest_quantised_lanes() { return 0; }

void QuantisedFilters::convolve(const Layer&, const float*, const Finish&, float*, int) const {
    throw std::invalid_argument("16-bit products need AVX2");
}
#endif

}  // namespace keima
