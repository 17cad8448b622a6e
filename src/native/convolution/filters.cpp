#include "convolution/filters.hpp"

#include <stdexcept>

namespace keima {

Filters::Filters(std::span<const float> terms, int inputs, int outputs, bool quantises, int lanes)
    : inputs_(inputs), outputs_(outputs), lanes_(lanes) {
    for (int channels : {inputs, outputs})
        if (channels < 1 || channels > 4096 || channels % kChannelStep)
            throw std::invalid_argument("channels must come in sixteens, up to 4096");
    if (terms.size() != Layer{0, 0, inputs, outputs}.filter_size())
        throw std::invalid_argument("the filters do not fit the channels");
    const bool is_a_width = lanes == 16 || lanes == 8 || (lanes == 4 && !quantises);
    if (!is_a_width || lanes > (quantises ? widest_quantised_lanes() : widest_lanes()))
        throw std::invalid_argument("this processor has no such lanes");
    if (quantises)
        quantised_.emplace(terms.data(), inputs, outputs);
    else
        floats_.assign(terms.begin(), terms.end());
}

void Filters::convolve(int boards, int side, const float* features, const Finish& finish,
                       float* result) const {
    const Layer layer{boards, side, inputs_, outputs_};
    if (quantised_)
        quantised_->convolve(layer, features, finish, result, lanes_);
    else
        keima::convolve(layer, features, floats_.data(), finish, result, lanes_);
}

}  // namespace keima
