#include "go/history.hpp"

#include <algorithm>
#include <cstring>

namespace keima {

// Every turn starts as a copy of today's board, and the few points that have changed are mended.
void encode_history(const Game& game, int symmetry, uint8_t* out) {
    const Position& position = game.position();
    const int size = game.size(), played_turns = std::min(position.turn + 1, kHistoryTurns);
    const int turns = position.setup_is_move ? played_turns : kHistoryTurns;
    auto cell = [&](Point point) {
        auto [row, column] = transform(row_of(point), column_of(point), symmetry, size - 1);
        return out + (row * size + column) * kHistoryPlanes;
    };

    std::array<std::array<uint8_t, kHistoryPlanes>, 3> unchanged{};  // by Color
    for (int age = 0; age < turns; ++age)
        unchanged[position.to_move][2 * age] = unchanged[opponent(position.to_move)][2 * age + 1] =
            1;
    for (auto& planes : unchanged) planes.back() = position.to_move == kBlack;
    position.board.for_each_point([&](Point point) {
        std::memcpy(cell(point), unchanged[position.board[point]].data(), kHistoryPlanes);
    });

    auto capture = game.captures().rbegin();
    for (int age = 1; age < played_turns; ++age) {
        const int turn = position.turn - age, mover = age % 2;  // 1 is the opponent
        auto set = [&](Point point, int side, uint8_t value) {
            for (int older = age; older < turns; ++older) cell(point)[2 * older + side] = value;
        };
        if (Point played = to_point(game.actions()[size_t(turn)], size); played != kPass)
            set(played, mover, 0);
        for (; capture != game.captures().rend() && capture->turn == turn; ++capture)
            set(capture->point, capture->by_suicide ? mover : 1 - mover, 1);
    }
}

}  // namespace keima
