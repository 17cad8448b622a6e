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
    for (size_t term = 0; term < kTileTerms; ++term)
        for (int output = 0; output < outputs; ++output) {
            const float* column = filters + term * inputs * outputs + output;
            float sum = 0, most = 1e-20f;
            for (int i = 0; i < inputs; ++i) {
                sum += std::abs(column[i * outputs]);
                most = std::max(most, std::abs(column[i * outputs]));
            }
            const float scale = std::max(sum / float(65535 - inputs), most / 32767);
            scales_[term * outputs + output] = scale;
            int16_t* block = &filters_[(term * outputs + output / 16 * 16) * inputs];
            for (int i = 0; i < inputs; ++i)
                block[i / 2 * 32 + output % 16 * 2 + i % 2] =
                    int16_t(std::lrint(column[i * outputs] / scale));
        }
}

#ifdef __x86_64__
namespace {

#define KEIMA_AVX2 __attribute__((target("avx2,fma")))

constexpr int kRows = 5;          // of a block of sums, which fills the registers
constexpr int kTilesAtOnce = 25;  // so that their terms stay in the second-level cache

// Rounds a tile's [term][channel] floats into a row of each term's matrix. Returns their scale.
KEIMA_AVX2 float quantise(const float* terms, int channels, int16_t* rows, size_t stride) {
    __m256 highest[4] = {};
    for (int i = 0; i < kTileTerms * channels; i += 32)
        for (int n = 0; n < 4; ++n) {
            const __m256 size =
                _mm256_andnot_ps(_mm256_set1_ps(-0.0f), _mm256_load_ps(terms + i + 8 * n));
            highest[n] = _mm256_max_ps(highest[n], size);
        }
    const __m256 all =
        _mm256_max_ps(_mm256_max_ps(highest[0], highest[1]), _mm256_max_ps(highest[2], highest[3]));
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

// The products of kRows tiles with 16 outputs' filters.
KEIMA_AVX2 KEIMA_INLINE void multiply(const int16_t* rows, int inputs, const int16_t* filters,
                                      const float* scales, float* out, int outputs) {
    typedef int32_t Sums __attribute__((vector_size(32)));
    Sums sums[kRows * 2] = {};
#pragma GCC unroll 2
    for (int i = 0; i < inputs; i += 2, filters += 32) {
        const auto* weights = reinterpret_cast<const __m256i*>(filters);
#pragma GCC unroll 10
        for (int n = 0; n < kRows * 2; ++n) {
            float pair;  // AMD's load units can broadcast a float, and not an integer
            std::memcpy(&pair, rows + n / 2 * inputs + i, sizeof pair);
            sums[n] += Sums(_mm256_madd_epi16(_mm256_castps_si256(_mm256_set1_ps(pair)),
                                              _mm256_loadu_si256(weights + n % 2)));
        }
    }
#pragma GCC unroll 10
    for (int n = 0; n < kRows * 2; ++n)
        _mm256_store_ps(
            out + n / 2 * outputs + n % 2 * 8,
            __builtin_convertvector(sums[n], __m256) * _mm256_loadu_ps(scales + n % 2 * 8));
}

KEIMA_AVX2 void run(const Layer layer, const float* features, const int16_t* filters,
                    const float* scales, const Finish finish, float* result) {
    thread_local std::vector<float> one_memory, products_memory;
    thread_local std::vector<int16_t> terms_memory;
    const int inputs = layer.inputs, outputs = layer.outputs;
    const size_t stride = size_t(kTilesAtOnce) * inputs + 16;
    const size_t products_stride = size_t(kTilesAtOnce) * outputs + 8;
    float* one = aligned(one_memory, size_t(kTileTerms) * inputs);
    int16_t* terms = aligned(terms_memory, kTileTerms * stride);
    float* products = aligned(products_memory, kTileTerms * products_stride);
    float tile_scales[kTilesAtOnce];

    for (size_t first = 0, all = Tile::count(layer); first < all; first += kTilesAtOnce) {
        const int tiles = int(std::min<size_t>(kTilesAtOnce, all - first));
        for (int n = 0; n < tiles; ++n) {
            Transforms<8>::spread<6>({layer, first + n}, features, inputs, one, inputs);
            tile_scales[n] = quantise(one, inputs, terms + n * inputs, stride);
        }
        for (size_t term = 0; term < kTileTerms; ++term)
            for (int column = 0; column < outputs; column += 16)
                for (int row = 0; row < tiles; row += kRows)
                    multiply(terms + term * stride + row * inputs, inputs,
                             filters + (term * outputs + column) * inputs,
                             scales + term * outputs + column,
                             products + term * products_stride + row * outputs + column, outputs);
        for (int n = 0; n < tiles; ++n)
            Transforms<8>::collect({layer, first + n}, products + n * outputs, products_stride,
                                   outputs, finish, result, tile_scales[n]);
    }
}

}  // namespace

void QuantisedFilters::convolve(const Layer& layer, const float* features, const Finish& finish,
                                float* result) const {
    run(layer, features, filters_.data(), scales_.data(), finish, result);
}
#else
void QuantisedFilters::convolve(const Layer&, const float*, const Finish&, float*) const {
    throw std::invalid_argument("16-bit products need AVX2");
}
#endif

}  // namespace keima
