// What a rollout needs to know of an empty point, for both colours, from its 3x3 code alone.
#pragma once

#include "rollout/features.hpp"

namespace keima {

// Is the move in the middle of this relative code no suicide, and no filling of an own eye?
// These are Board's rules, on one bit of each digit at a time, and so without a branch.
constexpr bool is_sensible_square(uint32_t code) {
    constexpr uint32_t kOnSides = 0x1111, kOnCorners = kOnSides << 16;
    const uint32_t roomy = code >> 1, own = code >> 2, enemy = code >> 3;
    const uint32_t border = code & ~(own | enemy), empty = ~(code | own | enemy);
    const bool breathes = (empty | (own & roomy) | (enemy & ~roomy)) & kOnSides;
    const uint32_t cuts = enemy & kOnCorners;
    const bool is_edge = border & kOnCorners;
    const bool is_false_eye = is_edge ? cuts : cuts & (cuts - 1);
    return breathes & (bool((empty | enemy) & kOnSides) | is_false_eye);
}

// The factor of each 3x3 pattern, small enough to stay in a processor's cache.
class SquareTable {
public:
    using Factors = std::array<float, 2>;  // Black's, White's

    SquareTable(const FeatureSet& features, std::span<const float> factors);

    void prefetch(uint32_t code) const { __builtin_prefetch(&entries_[home(code)]); }
    const Factors& find(uint32_t code) const { return entries_[slot_of(code)].factors; }

private:
    static constexpr uint32_t kFree = ~uint32_t{0};

    // A free entry has the factors of the patterns that were not mined.
    struct Entry {
        uint32_t code;
        Factors factors;
    };

    size_t home(uint32_t code) const { return code * 0x9e3779b97f4a7c15 >> shift_; }

    size_t slot_of(uint32_t code) const {
        size_t slot = home(code);
        while (std::min(entries_[slot].code ^ code, entries_[slot].code ^ kFree))
            slot = (slot + 1) & (entries_.size() - 1);
        return slot;
    }

    std::vector<Entry> entries_;
    int shift_;
};

}  // namespace keima
