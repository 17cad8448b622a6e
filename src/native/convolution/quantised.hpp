// Winograd's convolution with its products in 16-bit integers, for inference on AVX2.
//
// AVX2 multiplies twice as many of those as floats. The transforms stay in floats, and each tile
// has a scale of its own, so a board's result does not depend on the rest of its batch.
#pragma once

#include <cstdint>
#include <vector>

#include "convolution/winograd.hpp"

namespace keima {

class QuantisedFilters {
public:
    // From transformed filters: [36][input][output].
    QuantisedFilters(const float* filters, int inputs, int outputs);

    // It needs 8 lanes or more.
    void convolve(const Layer& layer, const float* features, const Finish& finish,
                  float* result) const;

private:
    std::vector<int16_t> filters_;  // [36][output / 16][input / 2][16][2]
    std::vector<float> scales_;     // [36][output]
};

}  // namespace keima
