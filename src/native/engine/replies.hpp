// The paper's last-good-reply cache: what the tree likes after a move, for rollouts to play too.
#pragma once

#include <vector>

#include "go/position.hpp"
#include "search/relaxed.hpp"

namespace keima {

// Threads share it. An entry is one word, so it is never seen half written.
class ReplyCache {
public:
    ReplyCache() : entries_(kEntries) {}

    void remember(const Position& position, Point reply);

    // A sensible move that was remembered after the same move, with the same surroundings of both.
    // Otherwise kPass. `square` is the 3x3 code round the last move, which a playout has at hand.
    Point reply(const Position& position, uint32_t square) const;

private:
    static constexpr size_t kEntries = 1 << 13;

    std::vector<Relaxed<uint64_t>> entries_;
};

}  // namespace keima
