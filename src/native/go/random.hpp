// SplitMix64: small, fast, and the same on every platform.
#pragma once

#include <cstdint>

namespace keima {

class Random {
public:
    explicit constexpr Random(uint64_t seed) : state_(seed) {}

    constexpr uint64_t next() {
        uint64_t z = state_ += 0x9e3779b97f4a7c15;
        z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
        z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
        return z ^ (z >> 31);
    }

    // Uniform in [0, bound).
    constexpr uint64_t below(uint64_t bound) { return uint64_t(__uint128_t(next()) * bound >> 64); }

private:
    uint64_t state_;
};

}  // namespace keima
