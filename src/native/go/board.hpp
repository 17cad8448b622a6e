// Stones, chains, captures and simple ko. Whose turn it is, passes and superko belong to Game.
#pragma once

#include "go/geometry.hpp"

namespace keima {

using Captures = PointList<kMaxArea>;

// What a legal move would do, found without playing it.
struct MoveEffect {
    int captured;   // enemy stones removed
    int stones;     // in the chain that the move joins
    int liberties;  // of that chain; counting stops once it reaches kManyLiberties
};
inline constexpr int kManyLiberties = 8;

class Board {
public:
    explicit Board(int size);

    int size() const { return size_; }
    Color operator[](Point point) const { return color_[point]; }
    uint64_t hash() const { return hash_; }

    // The point where `color` may not retake at once, or kPass.
    Point ko(Color color) const { return color == ko_color_ ? ko_ : kPass; }

    // These take any stone of a chain, whose name is one of its stones. They are 0 elsewhere.
    Point chain(Point stone) const { return head_[stone]; }
    int liberties(Point stone) const { return liberties_[head_[stone]]; }
    int stones(Point stone) const { return stones_[head_[stone]]; }

    // Is a stone of the chain of this name next to the point?
    bool touches(Point point, Point head) const {
        int count = 0;
        for (int side : kSides) count += head_[point + side] == head;
        return count > 0;
    }

    // The liberties of a chain that has at most two.
    PointList<2> last_liberties(Point stone) const;

    template <typename Visit>
    void for_each_stone(Point stone, Visit visit) const {
        Point current = stone;
        do {
            visit(current);
            current = next_[current];
        } while (current != stone);
    }

    template <typename Visit>
    void for_each_point(Visit visit) const {
        for (int row = 0; row < size_; ++row)
            for (int column = 0; column < size_; ++column) visit(point_at(row, column));
    }

    bool is_suicide(Point empty, Color color) const {
        for (int side : kSides) {
            Color other = color_[empty + side];
            if (other == kEmpty) return false;
            if (other != kBorder && (other == color) == (liberties(empty + side) > 1)) return false;
        }
        return true;
    }

    bool is_legal(Point point, Color color) const {
        return color_[point] == kEmpty && point != ko(color) && !is_suicide(point, color);
    }

    // Own stones on all sides, and the enemy on at most one diagonal (none, at the edge).
    bool is_eye(Point empty, Color color) const {
        for (int side : kSides)
            if (color_[empty + side] != color && color_[empty + side] != kBorder) return false;
        int enemies = 0;
        bool edge = false;
        for (int corner : kCorners) {
            enemies += color_[empty + corner] == opponent(color);
            edge |= color_[empty + corner] == kBorder;
        }
        return enemies + edge < 2;
    }

    MoveEffect effect(Point point, Color color) const;
    uint64_t hash_after(Point point, Color color) const;

    // Plays a legal move or kPass, and appends the stones it takes to `captures`.
    void play(Point point, Color color, Captures* captures = nullptr);

    // Plays a move that leaves its own chain no liberty, and appends that chain to `lost`.
    void play_suicide(Point point, Color color, Captures& lost) {
        play(point, color);
        remove(head_[point], &lost);
    }

    // With every stone alive (Tromp-Taylor): who has each point, or kEmpty; and Black's lead.
    Grid<Color> owners() const;
    int black_area_lead() const;

private:
    void merge(Point first, Point second);
    void remove(Point head, Captures* captures);

    Grid<Color> color_;
    Grid<uint16_t> head_{};       // 0 where there is no stone
    Grid<uint16_t> next_{};       // the stones of a chain form a ring
    Grid<uint16_t> liberties_{};  // exact, and kept at the head
    Grid<uint16_t> stones_{};     // kept at the head
    uint64_t hash_ = 0;
    int size_;
    Point ko_ = kPass;
    Color ko_color_ = kEmpty;
};

}  // namespace keima
