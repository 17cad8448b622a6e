// Inference of a whole residual trunk, as networks/trunks.py defines it, with batch norm folded in.
//
// A few boards at a time go through all the layers, so their features never leave the cache.
#pragma once

#include <span>

#include "convolution/filters.hpp"

namespace keima {

inline constexpr int kPointOutputs = 4;

class Trunk {
public:
    // `head` is [width][kPointOutputs]: a linear map of each point's last features.
    Trunk(int planes, int width, std::span<const float> head);

    // The stem first, and then each block's two. The stem's filters are padded to whole channel
    // steps. A pooling block's second has a `shift`: [2 * width][width].
    void add(Filters filters, std::span<const float> bias, std::span<const float> shift);

    // From [board][point][plane] to [board][point][kPointOutputs] and [board][width] means.
    void run(const uint8_t* planes, int boards, int side, float* points, float* means) const;

    int planes() const { return planes_; }
    int width() const { return width_; }
    size_t convolutions() const { return convolutions_.size(); }

private:
    struct Convolution {
        Filters filters;
        std::vector<float> bias, shift;
    };

    void apply(const Convolution& convolution, int boards, int side, const float* features,
               const float* skip, float* result) const;
    void add_shift(const Convolution& convolution, size_t area, const float* inner,
                   float* features) const;
    void read_out(size_t area, const float* features, float* points, float* means) const;

    int planes_, width_;
    std::vector<float> head_;
    std::vector<Convolution> convolutions_;
};

}  // namespace keima
