// Inference of a whole residual trunk, as networks/trunks.py defines it, with batch norm folded in.
//
// A few boards at a time go through all the layers, so their features never leave the cache.
#pragma once

#include <optional>
#include <span>

#include "convolution/quantised.hpp"

namespace keima {

inline constexpr int kPointOutputs = 4;

class Trunk {
public:
    // `head` is [width][kPointOutputs]: a linear map of each point's last features. With no
    // `quantised_lanes` the products are floats.
    Trunk(int planes, int width, std::span<const float> head, int quantised_lanes);

    // The stem first, and then each block's two. Filters are transformed, and the stem's are padded
    // to whole channel steps. A pooling block's second has a `shift`: [2 * width][width].
    void add(std::span<const float> filters, std::span<const float> bias,
             std::span<const float> shift);

    // From [board][point][plane] to [board][point][kPointOutputs] and [board][width] means.
    void run(const uint8_t* planes, int boards, int side, float* points, float* means) const;

    int planes() const { return planes_; }
    int width() const { return width_; }
    size_t convolutions() const { return convolutions_.size(); }

private:
    struct Convolution {
        int inputs;
        std::vector<float> filters, bias, shift;
        std::optional<QuantisedFilters> quantised;
    };

    void apply(const Convolution& convolution, int boards, int side, const float* features,
               const float* skip, float* result) const;
    void add_shift(const Convolution& convolution, size_t area, const float* inner,
                   float* features) const;
    void read_out(size_t area, const float* features, float* points, float* means) const;

    int planes_, width_, quantised_lanes_;
    std::vector<float> head_;
    std::vector<Convolution> convolutions_;
};

}  // namespace keima
