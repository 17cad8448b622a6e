// Local patterns: how they are coded, rotated and looked up.
//
// A point is one hexadecimal digit: 0 empty, 1 border, 5 to 7 Black with 1, 2, 3+ liberties, and
// 9 to B White likewise. A key is relative to the mover, who counts as Black. Keys are stored in
// models, so their layout is part of the model format.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "go/board.hpp"

namespace keima {

enum PatternKind {
    kSquare,    // the first 8 digits of kDiamondOffsets round the candidate
    kResponse,  // all 12 round the last move, that stone's digit, the candidate's index in the 12
    kNakade,    // one bit for each just-captured stone, in the 5x5 window round the candidate
    kDiamond,   // all 12 round the candidate
    kPatternKinds,
};

// (row, column): the four sides, the four corners, and the four one-point jumps.
inline constexpr std::array<std::pair<int, int>, 12> kDiamondOffsets = {{{-1, 0},
                                                                         {0, -1},
                                                                         {0, 1},
                                                                         {1, 0},
                                                                         {-1, -1},
                                                                         {-1, 1},
                                                                         {1, -1},
                                                                         {1, 1},  //
                                                                         {-2, 0},
                                                                         {0, -2},
                                                                         {0, 2},
                                                                         {2, 0}}};

inline constexpr auto kDiamondSteps = [] {
    std::array<int, 12> steps{};
    for (size_t i = 0; i < steps.size(); ++i)
        steps[i] = kDiamondOffsets[i].first * kStride + kDiamondOffsets[i].second;
    return steps;
}();

inline constexpr int kCentreShift = 48;
inline constexpr int kSlotShift = 52;
inline constexpr uint64_t kNoPattern = ~uint64_t{0};

inline uint8_t digit_at(const Board& board, Point point) {
    static constexpr std::array<uint8_t, 4> kOfColor = {0, kBlack << 2, kWhite << 2, 1};
    return uint8_t(kOfColor[board[point]] | std::min(board.liberties(point), 3));
}

// The digits round a point, as `mover` sees them.
constexpr uint64_t relative(uint64_t digits, Color mover) {
    if (mover == kBlack) return digits;
    const uint64_t stones = (digits ^ digits >> 1) & 0x4444444444444444;
    return digits ^ stones * 3;
}

uint64_t transform_key(PatternKind kind, uint64_t key, int symmetry);

// The least of a key's eight images: the form in which patterns are mined and stored.
uint64_t canonical_key(PatternKind kind, uint64_t key);

// Numbers a list of canonical keys from 1, and finds each under every symmetry.
class PatternTable {
public:
    PatternTable(PatternKind kind, std::span<const uint64_t> keys);

    // 0 for a pattern that is not in the list.
    int find(uint64_t key) const {
        size_t slot = home(key);
        while (entries_[slot].key != key && entries_[slot].number) slot = (slot + 1) & mask_;
        return entries_[slot].number;
    }

    // One bit for each index with which this response key may be in the list. Most keys have none,
    // and this answers from far less memory than `find`.
    unsigned likely_slots(uint64_t stem) const { return slots_[home(stem) / kEntriesPerMask]; }

    const std::vector<uint64_t>& keys() const { return keys_; }

private:
    static constexpr size_t kEntriesPerMask = 2;

    struct Entry {
        uint64_t key = 0;
        int number = 0;
    };

    // The responses to one move differ in their top digit alone, and so share cache lines.
    size_t home(uint64_t key) const {
        return ((key << (64 - kSlotShift) >> 12) * 0x9e3779b97f4a7c15 >> shift_) ^
               (key >> kSlotShift & 15);
    }

    std::vector<uint64_t> keys_;
    std::vector<Entry> entries_;
    std::vector<uint16_t> slots_;
    size_t mask_;
    int shift_;
};

}  // namespace keima
