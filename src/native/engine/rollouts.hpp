// The engine's rollouts. Unlike those of training, they leave a seki standing.
#pragma once

#include "engine/replies.hpp"
#include "go/random.hpp"
#include "rollout/policy.hpp"

namespace keima {

// A self-atari that can achieve nothing: it gives up stones in a shape that the captor lives with.
// Filling a liberty that is shared in seki is one.
bool is_pointless_self_atari(const Board& board, Point point, Color color);

// The board at the end. A cached reply is played with probability `reply_share`.
Board roll_out(const LinearPolicy& policy, const Position& start, Random& random,
               const ReplyCache* replies = nullptr, float reply_share = 0);

}  // namespace keima
