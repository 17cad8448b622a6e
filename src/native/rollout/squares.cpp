#include "rollout/squares.hpp"

#include <bit>

namespace keima {

// The commonest patterns come first, and so get the slots where a search starts.
SquareTable::SquareTable(const FeatureSet& features, std::span<const float> factors) {
    const std::vector<uint64_t>& keys = features.table(kSquare).keys();
    const float unmined = factors[features.start(kSquare)];
    entries_.assign(std::bit_ceil(keys.size() * kSymmetries * 2 + 16), {kFree, {unmined, unmined}});
    shift_ = 64 - std::countr_zero(entries_.size());
    for (size_t i = 0; i < keys.size(); ++i)
        for (int symmetry = 0; symmetry < kSymmetries; ++symmetry)
            for (Color mover : {kBlack, kWhite}) {
                auto code = uint32_t(relative(transform_key(kSquare, keys[i], symmetry), mover));
                if (code == kFree) continue;
                Entry& entry = entries_[slot_of(code)];
                entry.code = code;
                entry.factors[mover - kBlack] = factors[features.start(kSquare) + 1 + i];
            }
}

}  // namespace keima
