// A convolution's transformed filters, held as floats or as 16-bit integers.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "convolution/quantised.hpp"

namespace keima {

class Filters {
public:
    // `terms` is [36][input][output]. The products are 16-bit integers if `quantises` is set.
    // `lanes` is the number of sums that are made at once, which this processor must allow.
    Filters(std::span<const float> terms, int inputs, int outputs, bool quantises, int lanes);

    void convolve(int boards, int side, const float* features, const Finish& finish,
                  float* result) const;

    int inputs() const { return inputs_; }
    int outputs() const { return outputs_; }

private:
    int inputs_, outputs_, lanes_;
    std::vector<float> floats_;
    std::optional<QuantisedFilters> quantised_;
};

}  // namespace keima
