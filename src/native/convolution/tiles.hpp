// A board's tiles, and Winograd's transforms between a tile's points and its terms.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "convolution/winograd.hpp"

// The kernels are written once, for vectors of any width. Inlining them into a function that is
// compiled for AVX2 or AVX-512 is what makes them use those instructions.
#define KEIMA_INLINE inline __attribute__((always_inline))
#define KEIMA_INLINE_LAMBDA __attribute__((always_inline))

namespace keima {

// Room for so many numbers, from the start of a cache line.
template <typename Number>
Number* aligned(std::vector<Number>& memory, size_t count) {
    memory.resize(std::max(memory.size(), count + 64));
    return memory.data() + (-reinterpret_cast<uintptr_t>(memory.data()) % 64) / sizeof(Number);
}

struct Tile {
    Tile(const Layer& layer, size_t number) : side(layer.side) {
        const auto across = size_t(side + 3) / 4;
        first_point = number / (across * across) * layer.area();
        top = int(number / across % across) * 4;
        left = int(number % across) * 4;
    }

    static size_t count(const Layer& layer) {
        const auto across = size_t(layer.side + 3) / 4;
        return size_t(layer.boards) * across * across;
    }

    bool has(int row, int column) const {
        return unsigned(top + row) < unsigned(side) && unsigned(left + column) < unsigned(side);
    }
    size_t point(int row, int column) const {
        return first_point + size_t((top + row) * side + left + column);
    }

    int side, top, left;
    size_t first_point;
};

// Asks for some tiles' boards, a part at a time, so that memory is read while products are made.
class Prefetch {
public:
    Prefetch(const Layer& layer, size_t first_tile, int tiles, const float* features,
             int channels) {
        const size_t all = Tile::count(layer);
        if (!features || first_tile >= all) return;
        const size_t first = Tile(layer, first_tile).first_point;
        const size_t last = Tile(layer, std::min(first_tile + tiles, all) - 1).first_point;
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
struct Transforms {
    typedef float Vector __attribute__((vector_size(4 * kLanes)));

    // Clang ignores `aligned(4)` on the typedef in some places, and honours `packed` in all.
    struct __attribute__((packed, may_alias)) Unaligned {
        Vector lanes;
    };
    static KEIMA_INLINE Unaligned& at(float* data) { return *reinterpret_cast<Unaligned*>(data); }
    static KEIMA_INLINE const Unaligned& at(const float* data) {
        return *reinterpret_cast<const Unaligned*>(data);
    }

    // The paper's three transforms along one line of a tile: B transposed, A, and A transposed.
    static KEIMA_INLINE void spread_inputs(const Vector (&d)[6], Vector (&out)[6]) {
        Vector a = d[4] - 4 * d[2], b = d[3] - 4 * d[1], c = d[4] - d[2], e = d[3] - d[1];
        out[0] = 4 * d[0] + (a - d[2]);
        out[1] = a + b;
        out[2] = a - b;
        out[3] = c + 2 * e;
        out[4] = c - 2 * e;
        out[5] = d[5] - d[3] - 4 * e;
    }
    static KEIMA_INLINE void spread_outputs(const Vector (&d)[4], Vector (&out)[6]) {
        Vector a = d[0] + d[2], b = d[1] + d[3], c = d[0] + 4 * d[2], e = d[1] + 4 * d[3];
        out[0] = d[0];
        out[1] = a + b;
        out[2] = a - b;
        out[3] = c + 2 * e;
        out[4] = c - 2 * e;
        out[5] = d[3];
    }
    static KEIMA_INLINE void gather(const Vector (&m)[6], Vector (&out)[4]) {
        Vector a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], e = m[3] - m[4];
        out[0] = m[0] + a + c;
        out[1] = b + 2 * e;
        out[2] = a + 4 * c;
        out[3] = b + 8 * e + m[5];
    }

    template <int kSpan>
    static KEIMA_INLINE void spread_line(const Vector (&line)[kSpan], Vector (&out)[6]) {
        if constexpr (kSpan == 6)
            spread_inputs(line, out);
        else
            spread_outputs(line, out);
    }

    // Writes a tile's terms to matrices that are `stride` floats apart.
    template <int kSpan>
    static KEIMA_INLINE void spread(const Tile& tile, const float* features, int channels,
                                    float* terms, size_t stride) {
        spread<kSpan>(tile, features, channels,
                      [=](int term, int channel, const Vector& value) KEIMA_INLINE_LAMBDA {
                          at(terms + term * stride + channel).lanes = value;
                      });
    }

    // Calls store(term, first channel, vector) with a tile's terms, from its 6x6 inputs or from its
    // 4x4 outputs.
    template <int kSpan, typename Store>
    static KEIMA_INLINE void spread(const Tile& tile, const float* features, int channels,
                                    Store store) {
        constexpr int kRim = (kSpan - 4) / 2;
        for (int channel = 0; channel < channels; channel += kLanes) {
            Vector rows[kSpan][6], line[kSpan], out[6];
#pragma GCC unroll 1
            for (int row = 0; row < kSpan; ++row) {
#pragma GCC unroll 6
                for (int i = 0; i < kSpan; ++i) {
                    line[i] = Vector{};
                    if (tile.has(row - kRim, i - kRim))
                        line[i] =
                            at(features + tile.point(row - kRim, i - kRim) * channels + channel)
                                .lanes;
                }
                spread_line(line, rows[row]);
            }
            for (int column = 0; column < 6; ++column) {
#pragma GCC unroll 6
                for (int i = 0; i < kSpan; ++i) line[i] = rows[i][column];
                spread_line(line, out);
#pragma GCC unroll 6
                for (int i = 0; i < 6; ++i) store(i * 6 + column, channel, out[i]);
            }
        }
    }

    static KEIMA_INLINE void collect(const Tile& tile, const float* terms, size_t stride,
                                     int channels, const Finish finish, float* result,
                                     float scale = 1) {
        for (int channel = 0; channel < channels; channel += kLanes) {
            Vector columns[6][4], line[6], out[4], bias{};
            if (finish.bias) bias = at(finish.bias + channel).lanes;
            for (int column = 0; column < 6; ++column) {
#pragma GCC unroll 6
                for (int i = 0; i < 6; ++i)
                    line[i] = at(terms + (i * 6 + column) * stride + channel).lanes;
                gather(line, columns[column]);
            }
#pragma GCC unroll 1
            for (int row = 0; row < 4; ++row) {
#pragma GCC unroll 6
                for (int i = 0; i < 6; ++i) line[i] = columns[i][row];
                gather(line, out);
#pragma GCC unroll 4
                for (int i = 0; i < 4; ++i) {
                    if (!tile.has(row, i)) continue;
                    const size_t place = tile.point(row, i) * channels + channel;
                    Vector sum = out[i] * scale + bias;
                    if (finish.skip) sum += at(finish.skip + place).lanes;
                    if (finish.rectify) sum = sum < 0 ? Vector{} : sum;
                    if (finish.gate) sum = at(finish.gate + place).lanes > 0 ? sum : Vector{};
                    at(result + place).lanes = sum;
                }
            }
        }
    }
};

}  // namespace keima
