// keima._native.shuffle
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "bindings/arrays.hpp"
#include "go/geometry.hpp"
#include "go/random.hpp"

using namespace keima;
using namespace nb::literals;

namespace {

constexpr uint64_t kRounds = 6;

uint64_t mix(uint64_t bits) { return Random(bits).next(); }

// A Feistel network permutes a power of four; what lands beyond `count` goes round again.
uint64_t permute(uint64_t place, uint64_t key, uint64_t count) {
    const int half = std::max(int(std::bit_width(count - 1) + 1) / 2, 1);
    const uint64_t mask = (uint64_t{1} << half) - 1;
    do {
        uint64_t left = place >> half, right = place & mask;
        for (uint64_t round = 0; round < kRounds; ++round)
            left = std::exchange(right, left ^ (mix(key + (right << 8) + round) & mask));
        place = left << half | right;
    } while (place >= count);
    return place;
}

auto draw(const Input<int64_t>& counters, uint64_t count, uint64_t seed) {
    if (count == 0) throw std::invalid_argument("there must be an example to draw");
    auto indices = allocate<int64_t>({counters.size()});
    auto symmetries = allocate<uint8_t>({counters.size()});
    for (size_t i = 0; i < counters.size(); ++i) {
        const uint64_t epoch = uint64_t(counters(i)) / count, place = uint64_t(counters(i)) % count;
        const uint64_t key = mix(mix(seed) + epoch);
        indices.data()[i] = int64_t(permute(place, key, count));
        symmetries.data()[i] = uint8_t(mix(mix(~key) + place) % kSymmetries);
    }
    return std::tuple{indices, symmetries};
}

}  // namespace

NB_MODULE(shuffle, m) { m.def("draw", draw, "counters"_a, "count"_a, "seed"_a); }
