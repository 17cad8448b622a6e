#include "rollout/features.hpp"

namespace keima {

Grid<uint8_t> read_digits(const Board& board) {
    Grid<uint8_t> digits;
    for (Point point = 0; point < kGrid; ++point) digits[point] = digit_at(board, point);
    return digits;
}

uint64_t nakade_key(const Captures& captures, Point candidate) {
    uint64_t key = 0;
    for (Point stone : captures) {
        int row = row_of(stone) - row_of(candidate) + 2;
        int column = column_of(stone) - column_of(candidate) + 2;
        if (row >= 0 && row < 5 && column >= 0 && column < 5)
            key |= uint64_t{1} << (row * 5 + column);
    }
    return key;
}

std::array<uint64_t, kPatternKinds> pattern_keys(const Position& position, Point move) {
    std::array<uint64_t, kPatternKinds> keys;
    keys.fill(kNoPattern);
    if (move == kPass) return keys;

    const Grid<uint8_t> digits = read_digits(position.board);
    auto set = [&](PatternKind kind, uint64_t key) { keys[kind] = canonical_key(kind, key); };
    set(kSquare, relative(digits_round(digits, move, 8), position.to_move));
    set(kDiamond, relative(digits_round(digits, move, 12), position.to_move));
    for (uint64_t slot = 0; slot < 12 && position.last != kPass; ++slot)
        if (move == position.last + kDiamondSteps[slot])
            set(kResponse, response_stem(position, digits) | slot << kSlotShift);
    if (has_nakade_shape(position.captures))
        for (Point point : position.captures)
            if (point == move) set(kNakade, nakade_key(position.captures, move));
    return keys;
}

FeatureSet::FeatureSet(const std::array<std::span<const uint64_t>, kPatternKinds>& keys) {
    starts_[0] = kFixedFeatures;
    for (int kind = 0; kind < kPatternKinds; ++kind) {
        tables_.emplace_back(PatternKind(kind), keys[kind]);
        starts_[kind + 1] = starts_[kind] + int(keys[kind].size()) + 1;
    }
}

}  // namespace keima
