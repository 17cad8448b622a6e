// The binary features of the rollout and tree policies, and the index of each one's weight.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "go/ladders.hpp"
#include "go/position.hpp"
#include "rollout/patterns.hpp"

namespace keima {

// The weights that need no mining come first; the four pattern tables follow.
enum Feature {
    kIsResponse = 0,       // the move matches some response pattern
    kSavesAtari = 1,       // it rescues a chain that the last move put in atari
    kNeighbour = 2,        // 8: where it lies next to the last move
    kSelfAtari = 10,       // tree policy only, like the rows below
    kLastDistance = 11,    // 17: Manhattan distance 1 to 17+ from the last move
    kSecondDistance = 28,  // 17: and from the move before
    kFixedFeatures = 45,
};

template <typename Visit>
void for_each_bit(unsigned bits, Visit visit) {
    for (; bits; bits &= bits - 1) visit(std::countr_zero(bits));
}

// The digit of every point, read from scratch.
Grid<uint8_t> read_digits(const Board& board);

// The first `count` digits of the diamond round a point.
inline uint64_t digits_round(const Grid<uint8_t>& digits, Point point, int count) {
    uint64_t code = 0;
    for (int i = 0; i < count; ++i) code |= uint64_t(digits[point + kDiamondSteps[i]]) << 4 * i;
    return code;
}

// The response key of the last move, which is no pass, without the candidate's index.
inline uint64_t response_stem(const Position& position, const Grid<uint8_t>& digits) {
    uint64_t centre = uint64_t(digits[position.last]) << kCentreShift;
    return relative(digits_round(digits, position.last, 12) | centre, position.to_move);
}

inline bool has_nakade_shape(const Captures& captures) {
    return captures.size() >= 3 && captures.size() <= 6;
}
uint64_t nakade_key(const Captures& captures, Point candidate);

// The canonical key of each kind that `move` has, or kNoPattern.
std::array<uint64_t, kPatternKinds> pattern_keys(const Position& position, Point move);

class FeatureSet {
public:
    explicit FeatureSet(const std::array<std::span<const uint64_t>, kPatternKinds>& keys);

    int size() const { return starts_[kPatternKinds]; }

    const PatternTable& table(PatternKind kind) const { return tables_[kind]; }

    // Each table's first weight is shared by the patterns that were not mined.
    int start(PatternKind kind) const { return starts_[kind]; }
    int index(PatternKind kind, uint64_t key) const {
        return starts_[kind] + tables_[kind].find(key);
    }

    // Calls emit(point, feature) for the features that depend on the last move.
    // Some of the points may be illegal.
    template <typename Emit>
    void replies(const Position& position, const Grid<uint8_t>& digits, Emit emit) const;

    // Calls emit(point, feature) for all rollout features of all sensible moves, from scratch.
    template <typename Emit>
    void rollout_features(const Position& position, const Grid<uint8_t>& digits, Emit emit) const;

    // Likewise for the features that the tree policy adds.
    template <typename Emit>
    void tree_features(const Position& position, const Grid<uint8_t>& digits, Emit emit) const;

private:
    std::vector<PatternTable> tables_;
    std::array<int, kPatternKinds + 1> starts_;
};

template <typename Emit>
void FeatureSet::replies(const Position& position, const Grid<uint8_t>& digits, Emit emit) const {
    const Board& board = position.board;
    const Point last = position.last;
    if (last == kPass) return;

    const uint64_t stem = response_stem(position, digits);
    const PatternTable& responses = tables_[kResponse];
    const unsigned likely = responses.likely_slots(stem);
    unsigned empty = 0;
    for (int slot = 0; slot < 12; ++slot) empty |= !digits[last + kDiamondSteps[slot]] << slot;
    for_each_bit(empty & 255,
                 [&](int slot) { emit(last + kDiamondSteps[slot], kNeighbour + slot); });
    for_each_bit(empty & likely, [&](int slot) {
        if (int number = responses.find(stem | uint64_t(slot) << kSlotShift)) {
            emit(last + kDiamondSteps[slot], kIsResponse);
            emit(last + kDiamondSteps[slot], starts_[kResponse] + number);
        }
    });

    PointList<kMaxArea> saves;
    for (int side : kSides) {
        Point stone = last + side;
        if (digits[stone] != (position.to_move << 2 | 1)) continue;
        for (Point move : rescue_moves(board, stone)) {
            MoveEffect effect = board.effect(move, position.to_move);
            if ((effect.captured || effect.liberties > 1) && saves.insert(move))
                emit(move, kSavesAtari);
        }
    }

    if (has_nakade_shape(position.captures))
        for (Point point : position.captures)
            emit(point, index(kNakade, nakade_key(position.captures, point)));
}

template <typename Emit>
void FeatureSet::rollout_features(const Position& position, const Grid<uint8_t>& digits,
                                  Emit emit) const {
    position.board.for_each_point([&](Point point) {
        if (position.is_sensible(point))
            emit(point, index(kSquare, relative(digits_round(digits, point, 8), position.to_move)));
    });
    replies(position, digits, [&](Point point, int feature) {
        if (position.is_sensible(point)) emit(point, feature);
    });
}

template <typename Emit>
void FeatureSet::tree_features(const Position& position, const Grid<uint8_t>& digits,
                               Emit emit) const {
    auto distance_bin = [](Point a, Point b) {
        int distance = std::abs(row_of(a) - row_of(b)) + std::abs(column_of(a) - column_of(b));
        return std::clamp(distance, 1, 17) - 1;
    };
    position.board.for_each_point([&](Point point) {
        if (!position.is_sensible(point)) return;
        if (position.board.effect(point, position.to_move).liberties == 1) emit(point, kSelfAtari);
        if (position.last != kPass) emit(point, kLastDistance + distance_bin(point, position.last));
        if (position.before_last != kPass)
            emit(point, kSecondDistance + distance_bin(point, position.before_last));
        emit(point, index(kDiamond, relative(digits_round(digits, point, 12), position.to_move)));
    });
}

}  // namespace keima
