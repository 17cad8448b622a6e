#include "convolution/trunk.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "convolution/tiles.hpp"

namespace keima {
namespace {

constexpr int kPointsAtOnce = 410;  // one board of 19x19, or five of 9x9

int padded(int channels) { return (channels + kChannelStep - 1) / kChannelStep * kChannelStep; }

// Of each channel over a board. The features are rectified, so the highest start from zero.
void pool(const float* __restrict features, size_t area, size_t width, float* __restrict means,
          float* __restrict highest) {
    std::fill_n(means, width, 0.0f);
    std::fill_n(highest, width, 0.0f);
    for (size_t point = 0; point < area; ++point, features += width)
        for (size_t i = 0; i < width; ++i) {
            means[i] += features[i];
            highest[i] = highest[i] > features[i] ? highest[i] : features[i];
        }
    for (size_t i = 0; i < width; ++i) means[i] /= float(area);
}

}  // namespace

Trunk::Trunk(int planes, int width, std::span<const float> head)
    : planes_(planes), width_(width), head_(head.begin(), head.end()) {
    if (planes < 1 || planes > 4096 || width < 1 || width > 4096 || width % kChannelStep)
        throw std::invalid_argument("channels must come in sixteens, up to 4096");
    if (head.size() != size_t(width) * kPointOutputs)
        throw std::invalid_argument("the head does not fit the width");
}

void Trunk::add(Filters filters, std::span<const float> bias, std::span<const float> shift) {
    const int inputs = convolutions_.empty() ? padded(planes_) : width_;
    if (filters.inputs() != inputs || filters.outputs() != width_ || int(bias.size()) != width_ ||
        !(shift.empty() || int(shift.size()) == 2 * width_ * width_))
        throw std::invalid_argument("the weights do not fit the channels");
    convolutions_.push_back(
        {std::move(filters), {bias.begin(), bias.end()}, {shift.begin(), shift.end()}});
}

void Trunk::run(const uint8_t* planes, int boards, int side, float* points, float* means) const {
    const auto area = size_t(side) * size_t(side), width = size_t(width_);
    const auto inputs = size_t(padded(planes_));
    const int most = std::max(kPointsAtOnce / int(area), 1);
    thread_local std::vector<float> features_memory, inner_memory;
    float* features = aligned(features_memory, most * area * width);
    float* inner = aligned(inner_memory, most * area * std::max(width, inputs));

    for (int first = 0; first < boards; first += most) {
        const int count = std::min(most, boards - first);
        for (size_t point = 0; point < count * area; ++point, planes += planes_)
            std::fill(std::copy_n(planes, planes_, inner + point * inputs),
                      inner + (point + 1) * inputs, 0.0f);
        apply(convolutions_[0], count, side, inner, nullptr, features);
        for (size_t i = 1; i < convolutions_.size(); i += 2) {
            const Convolution& second = convolutions_[i + 1];
            apply(convolutions_[i], count, side, features, nullptr, inner);
            for (int n = 0; n < count && !second.shift.empty(); ++n)
                add_shift(second, area, inner + n * area * width, features + n * area * width);
            apply(second, count, side, inner, features, features);
        }
        for (int n = 0; n < count; ++n, points += area * kPointOutputs, means += width)
            read_out(area, features + n * area * width, points, means);
    }
}

void Trunk::apply(const Convolution& convolution, int boards, int side, const float* features,
                  const float* skip, float* result) const {
    convolution.filters.convolve(boards, side, features, {convolution.bias.data(), skip, true},
                                 result);
}

void Trunk::add_shift(const Convolution& convolution, size_t area, const float* inner,
                      float* features) const {
    const auto width = size_t(width_);
    std::vector<float> pooled(2 * width), shift(width);
    pool(inner, area, width, &pooled[0], &pooled[width]);
    for (size_t row = 0; row < 2 * width; ++row)
        for (size_t i = 0; i < width; ++i)
            shift[i] += pooled[row] * convolution.shift[row * width + i];
    for (size_t point = 0; point < area; ++point, features += width)
        for (size_t i = 0; i < width; ++i) features[i] += shift[i];
}

void Trunk::read_out(size_t area, const float* features, float* points, float* means) const {
    typedef float Outputs __attribute__((vector_size(4 * kPointOutputs)));
    const auto width = size_t(width_);
    std::vector<float> highest(width);
    pool(features, area, width, means, highest.data());
    for (size_t point = 0; point < area; ++point, features += width) {
        Outputs sums[4] = {}, weights;
        for (size_t i = 0; i < width; i += 4)
            for (size_t n = 0; n < 4; ++n) {
                std::memcpy(&weights, &head_[(i + n) * kPointOutputs], sizeof weights);
                sums[n] += features[i + n] * weights;
            }
        const Outputs sum = sums[0] + sums[1] + sums[2] + sums[3];
        for (int n = 0; n < kPointOutputs; ++n) *points++ = sum[n];
    }
}

}  // namespace keima
