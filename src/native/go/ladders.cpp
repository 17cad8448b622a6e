#include "go/ladders.hpp"

#include <algorithm>

namespace keima {
namespace {

// After the atari, would extending to `exit` surely give three liberties? It does with three empty
// neighbours, or by joining a chain that has three besides those two points.
bool has_room_to_run(const Board& board, Color defender, Point atari, Point exit) {
    int room = 0;
    for (int side : kSides) {
        const Point next = exit + side;
        const int spare = board.liberties(next) - 1 - board.touches(atari, board.chain(next));
        room += int(board[next] == kEmpty) & (next != atari);
        room += 3 * (int(board[next] == defender) & (spare >= 3));
    }
    return room >= 3;
}

}  // namespace

PointList<2> promising_ataris(const Board& board, Point prey) {
    const PointList<2> liberties = board.last_liberties(prey);
    PointList<2> ataris;
    for (int i = 0; i < 2; ++i)
        if (board.is_legal(liberties[i], opponent(board[prey])) &&
            !has_room_to_run(board, board[prey], liberties[i], liberties[1 - i]))
            ataris.push(liberties[i]);
    return ataris;
}

PointList<kMaxArea> rescue_moves(const Board& board, Point prey) {
    PointList<kMaxArea> moves;
    moves.push(board.last_liberties(prey)[0]);
    Color enemy = opponent(board[prey]);
    board.for_each_stone(prey, [&](Point stone) {
        for (int side : kSides)
            if (int(board[stone + side] == enemy) & (board.liberties(stone + side) == 1))
                moves.insert(board.last_liberties(stone + side)[0]);
    });
    return moves;
}

bool LadderReader::captures(const Board& board, Point prey, Point move) {
    boards_ = deepest_ = 0;
    return attack(copy(board, 0), prey, move, 0);
}

bool LadderReader::escapes(const Board& board, Point prey, Point move) {
    boards_ = deepest_ = 0;
    return board.is_legal(move, board[prey]) && defend(copy(board, 0), prey, move, 0);
}

PointList<kMaxArea> LadderReader::losing_moves(const Board& board, Color color) {
    PointList<kMaxArea> moves;
    const auto add_if_long = [&](Point move) {
        if (deepest_ >= kLeastDepth && !board.effect(move, color).captured) moves.insert(move);
    };
    board.for_each_point([&](Point prey) {
        if (board[prey] == kEmpty || board.chain(prey) != prey) return;
        if (board.stones(prey) < kLeastStones) return;
        if (board[prey] == color && board.liberties(prey) == 1) {
            const Point exit = board.last_liberties(prey)[0];
            if (!escapes(board, prey, exit)) add_if_long(exit);
        } else if (board[prey] != color && board.liberties(prey) == 2) {
            for (Point atari : promising_ataris(board, prey))
                if (!captures(board, prey, atari)) add_if_long(atari);
        }
    });
    return moves;
}

Board& LadderReader::copy(const Board& board, int depth) {
    if (depth >= int(line_.size())) line_.resize(size_t(depth) + 1);
    if (!line_[depth]) line_[depth] = std::make_unique<Board>(board);
    return *line_[depth] = board;
}

bool LadderReader::attack(Board& board, Point prey, Point move, int depth) {
    const Color defender = board[prey];
    if (depth >= kMaxDepth || boards_++ >= kMaxBoards) return false;
    board.play(move, opponent(defender));
    if (board.ko(defender) != kPass) return false;
    const auto replies = rescue_moves(board, prey);
    for (int i = 0; i < replies.size(); ++i) {
        if (!board.is_legal(replies[i], defender)) continue;
        Board& next = i + 1 == replies.size() ? board : copy(board, depth + 1);
        if (defend(next, prey, replies[i], depth + 1)) return false;
    }
    return true;
}

bool LadderReader::defend(Board& board, Point prey, Point move, int depth) {
    ++boards_;
    deepest_ = std::max(deepest_, depth);
    board.play(move, board[prey]);
    if (board.liberties(prey) != 2) return board.liberties(prey) > 2;
    const PointList<2> ataris = promising_ataris(board, prey);
    for (int i = 0; i < ataris.size(); ++i) {
        Board& next = i + 1 == ataris.size() ? board : copy(board, depth + 1);
        if (attack(next, prey, ataris[i], depth + 1)) return false;
    }
    return true;
}

}  // namespace keima
