#include "rollout/patterns.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace keima {
namespace {

// Where each symmetry takes each point of the diamond.
constexpr auto kDiamondImages = [] {
    std::array<std::array<int, 12>, kSymmetries> images{};
    for (int symmetry = 0; symmetry < kSymmetries; ++symmetry)
        for (int from = 0; from < 12; ++from)
            for (int to = 0; to < 12; ++to) {
                auto [row, column] = kDiamondOffsets[from];
                if (transform(row, column, symmetry, 0) == kDiamondOffsets[to])
                    images[symmetry][from] = to;
            }
    return images;
}();

bool is_valid(PatternKind kind, uint64_t key) {
    switch (kind) {
        case kSquare: return key >> 32 == 0;
        case kResponse: return key >> kSlotShift < 12;
        case kNakade: return key >> 25 == 0;
        default: return key >> kCentreShift == 0;
    }
}

}  // namespace

uint64_t transform_key(PatternKind kind, uint64_t key, int symmetry) {
    uint64_t image = 0;
    if (kind == kNakade) {
        for (int bit = 0; bit < 25; ++bit) {
            auto [row, column] = transform(bit / 5, bit % 5, symmetry, 4);
            image |= (key >> bit & 1) << (row * 5 + column);
        }
        return image;
    }
    const auto& to = kDiamondImages[symmetry];
    for (int from = 0; from < 12; ++from) image |= (key >> 4 * from & 15) << 4 * to[from];
    if (kind == kResponse)
        image |= (key & uint64_t{15} << kCentreShift) | uint64_t(to[key >> kSlotShift])
                                                            << kSlotShift;
    return image;
}

uint64_t canonical_key(PatternKind kind, uint64_t key) {
    uint64_t least = key;
    for (int symmetry = 1; symmetry < kSymmetries; ++symmetry)
        least = std::min(least, transform_key(kind, key, symmetry));
    return least;
}

PatternTable::PatternTable(PatternKind kind, std::span<const uint64_t> keys)
    : keys_(keys.begin(), keys.end()),
      entries_(std::bit_ceil(keys.size() * kSymmetries * 2 + 16)),
      slots_(kind == kResponse ? entries_.size() / kEntriesPerMask : 0),
      mask_(entries_.size() - 1),
      shift_(64 - std::countr_zero(entries_.size())) {
    int number = 0;
    for (uint64_t key : keys) {
        if (!is_valid(kind, key)) throw std::invalid_argument("a pattern key is malformed");
        ++number;
        for (int symmetry = 0; symmetry < kSymmetries; ++symmetry) {
            uint64_t image = transform_key(kind, key, symmetry);
            size_t slot = home(image);
            while (entries_[slot].number && entries_[slot].key != image) slot = (slot + 1) & mask_;
            entries_[slot] = {image, number};
            if (kind != kResponse) continue;
            const uint64_t index = image >> kSlotShift, stem = image ^ index << kSlotShift;
            slots_[home(stem) / kEntriesPerMask] |= uint16_t(1 << index);
        }
    }
}

}  // namespace keima
