// Winograd's convolution with its products in 16-bit integers.
//
// AVX2 and AVX-512 VNNI multiply twice as many of those as floats. The transforms stay in floats,
// and each tile has a scale of its own, so a board's result does not depend on the rest of its
// batch.
#pragma once

#include <cstdint>
#include <vector>

#include "convolution/winograd.hpp"

namespace keima {

// The most sums of 16-bit products that this processor makes at once: 0, 8 or 16.
int widest_quantised_lanes();

class QuantisedFilters {
public:
    // From transformed filters: [36][input][output].
    QuantisedFilters(const float* filters, int inputs, int outputs);

    // `lanes` is 8 or 16, and at most the widest.
    void convolve(const Layer& layer, const float* features, const Finish& finish, float* result,
                  int lanes) const;

private:
    std::vector<int16_t> filters_;  // [36][output / 16][input / 2][16][2]
    std::vector<float> scales_;     // [36][output]
};

}  // namespace keima
