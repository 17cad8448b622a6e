#include "engine/rollouts.hpp"

#include "rollout/playout.hpp"

namespace keima {
namespace {

// Would the eye left by capturing this chain die to a move at its vital point?
bool is_killing_shape(const PointList<6>& stones) {
    int links = 0, most = 0;
    for (Point stone : stones) {
        int neighbours = 0;
        for (Point other : stones)
            neighbours += std::abs(stone - other) == 1 || std::abs(stone - other) == kStride;
        links += neighbours;
        most = std::max(most, neighbours);
    }
    bool has_square = links / 2 >= stones.size();
    switch (stones.size()) {
        case 4: return has_square || most == 3;
        case 5: return has_square || most == 4;
        case 6: return has_square && most == 4;
        default: return true;
    }
}

// Stones with an eye of their own are a group, and no sacrifice inside another's eye.
bool has_eye(const Board& board, const PointList<6>& stones, Color color) {
    for (Point stone : stones)
        for (int side : kSides)
            if (board[stone + side] == kEmpty && stone + side != stones[0] &&
                board.is_eye(stone + side, color))
                return true;
    return false;
}

}  // namespace

bool is_pointless_self_atari(const Board& board, Point point, Color color) {
    int room = 0;
    for (int side : kSides) room += board[point + side] == kEmpty;
    if (room > 1) return false;
    MoveEffect effect = board.effect(point, color);
    if (effect.liberties > 1 || effect.captured || effect.stones < 2) return false;
    if (effect.stones > 6) return true;

    PointList<6> stones;
    stones.push(point);
    for (int side : kSides)
        if (board[point + side] == color)
            board.for_each_stone(point + side, [&](Point stone) { stones.insert(stone); });
    return !is_killing_shape(stones) || has_eye(board, stones, color);
}

Board roll_out(const LinearPolicy& policy, const Position& start, Random& random,
               const ReplyCache* replies, float reply_share) {
    constexpr uint64_t kSteps = 1024;
    Playout playout(policy, start);
    playout.finish([&](const Position& position) {
        Point reply = replies ? replies->reply(position, playout.square(position.last)) : kPass;
        if (reply != kPass && float(random.below(kSteps)) < reply_share * kSteps &&
            !is_pointless_self_atari(position.board, reply, position.to_move))
            return reply;
        return playout.sample(random, is_pointless_self_atari);
    });
    return playout.position().board;
}

}  // namespace keima
