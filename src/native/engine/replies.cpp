#include "engine/replies.hpp"

#include <algorithm>

#include "go/random.hpp"
#include "rollout/patterns.hpp"

namespace keima {
namespace {

constexpr uint64_t kPointBits = 0x1ff;
static_assert(kGrid <= kPointBits + 1);

// A hash of the point and its 3x3: colours, liberties, and the sizes of the chains that it touches.
uint64_t context(const Board& board, Point point, uint64_t salt) {
    uint64_t code = uint64_t(point) << 4 | digit_at(board, point);
    for (int corner : kCorners) code = code << 4 | digit_at(board, point + corner);
    for (int side : kSides) {
        int stones = is_stone(board[point + side]) ? std::min(board.stones(point + side), 3) : 0;
        code = code << 6 | uint64_t(stones) << 4 | digit_at(board, point + side);
    }
    return Random(code ^ salt).next();
}

uint64_t entry(const Board& board, uint64_t key, Point reply) {
    return (context(board, reply, key) & ~kPointBits) | uint64_t(reply);
}

}  // namespace

void ReplyCache::remember(const Position& position, Point reply) {
    if (position.last == kPass || reply == kPass) return;
    uint64_t key = context(position.board, position.last, 0);
    uint64_t wanted = entry(position.board, key, reply);
    // Writing what is there already would take the cache line from every other core.
    if (entries_[key % kEntries] != wanted) entries_[key % kEntries] = wanted;
}

Point ReplyCache::reply(const Position& position) const {
    if (position.last == kPass) return kPass;
    uint64_t key = context(position.board, position.last, 0);
    uint64_t found = entries_[key % kEntries];
    auto point = Point(found & kPointBits);
    if (point == kPass || !position.is_sensible(point)) return kPass;
    return found == entry(position.board, key, point) ? point : kPass;
}

}  // namespace keima
