#include "engine/replies.hpp"

#include <algorithm>

#include "go/random.hpp"
#include "rollout/patterns.hpp"

namespace keima {
namespace {

// An entry holds the reply, a hash of the last move's 3x3 alone, and a hash of all the rest.
constexpr uint64_t kPointBits = 0x1ff, kQuickBits = 0xffff0000;
static_assert(kGrid <= kPointBits + 1);

uint64_t quick_key(const Position& position, uint32_t square) {
    return Random(uint64_t(square) << 32 | uint64_t(position.last) << 2 | position.to_move).next();
}

uint32_t square_round(const Board& board, Point point) {
    uint32_t code = 0;
    for (int i = 0; i < 8; ++i)
        code |= uint32_t(digit_at(board, point + kDiamondSteps[i])) << 4 * i;
    return code;
}

// The point's own digit, and the sizes of the chains that it touches.
uint64_t chains_round(const Board& board, Point point) {
    uint64_t code = digit_at(board, point);
    for (int side : kSides) code = code << 2 | uint64_t(std::min(board.stones(point + side), 3));
    return code;
}

uint64_t entry(const Position& position, uint64_t key, Point reply) {
    const Board& board = position.board;
    const uint64_t rest = uint64_t(square_round(board, reply)) << 32 |
                          chains_round(board, reply) << 16 | chains_round(board, position.last);
    return (Random(key ^ rest).next() & ~(kPointBits | kQuickBits)) | (key & kQuickBits) |
           uint64_t(reply);
}

}  // namespace

void ReplyCache::remember(const Position& position, Point reply) {
    if (position.last == kPass || reply == kPass) return;
    uint64_t key = quick_key(position, square_round(position.board, position.last));
    uint64_t wanted = entry(position, key, reply);
    // Writing what is there already would take the cache line from every other core.
    if (entries_[key % kEntries] != wanted) entries_[key % kEntries] = wanted;
}

Point ReplyCache::reply(const Position& position, uint32_t square) const {
    const uint64_t key = quick_key(position, square), found = entries_[key % kEntries];
    if ((found ^ key) & kQuickBits) return kPass;
    auto point = Point(found & kPointBits);
    if (point == kPass || position.last == kPass || !position.is_sensible(point)) return kPass;
    return found == entry(position, key, point) ? point : kPass;
}

}  // namespace keima
