// 3x3 convolutions on a processor, by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016).
//
// A board is cut into tiles of 4x4 points. Each tile's 6x6 input is transformed, so that the
// convolution becomes 36 matrix products over the channels. On 19x19 that is 3.6 times fewer
// multiplications than torch makes. A board's result does not depend on the rest of its batch.
//
// Features are [board][row][column][channel], and filters are transformed: [36][input][output].
#pragma once

#include <cstddef>

namespace keima {

inline constexpr int kTileTerms = 36;
inline constexpr int kChannelStep = 16;  // channel counts are multiples of this

struct Layer {
    int boards, side, inputs, outputs;

    size_t area() const { return size_t(side) * size_t(side); }
    size_t filter_size() const { return kTileTerms * size_t(inputs) * size_t(outputs); }
};

// What is done to each sum before it is stored, in this order.
struct Finish {
    const float* bias = nullptr;  // [output]
    const float* skip = nullptr;  // shaped like the result
    bool rectify = false;
    const float* gate = nullptr;  // shaped like the result, which is zero unless this is positive
};

// The most floats that this processor multiplies at once: 4, 8 or 16.
int widest_lanes();

// `lanes` is 4, 8 or 16, and at most the widest.
void convolve(const Layer& layer, const float* features, const float* filters, const Finish& finish,
              float* result, int lanes);

// The gradients of a convolution's weights, summed over boards.
struct Gradients {
    float* filters;  // [36][input][output]
    float* biases;   // [output]
};

// Whether this processor multiplies bf16 numbers twice as fast as floats.
bool has_fast_bf16();

// Adds to `sums` the gradients of the weights, given that of the result. `in_bf16` rounds the
// factors of each product, and needs has_fast_bf16().
void add_gradients(const Layer& layer, const float* features, const float* gradient,
                   const Gradients& sums, int lanes, bool in_bf16);

}  // namespace keima
