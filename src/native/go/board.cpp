#include "go/board.hpp"

#include "go/random.hpp"

namespace keima {
namespace {

constexpr auto kZobrist = [] {
    std::array<Grid<uint64_t>, 3> keys{};
    Random random(1);
    for (auto& grid : keys)
        for (auto& key : grid) key = random.next();
    return keys;
}();

}  // namespace

Board::Board(int size) : size_(size) {
    color_.fill(kBorder);
    for_each_point([&](Point point) { color_[point] = kEmpty; });
}

PointList<2> Board::last_liberties(Point stone) const {
    PointList<2> found;
    for (int wanted = liberties(stone); found.size() < wanted; stone = next_[stone])
        for (int side : kSides)
            if (color_[stone + side] == kEmpty) found.insert(stone + side);
    return found;
}

MoveEffect Board::effect(Point point, Color color) const {
    PointList<4> friends, victims;
    MoveEffect effect{0, 1, 0};
    bool roomy = false;
    for (int side : kSides) {
        Point other = point + side;
        if (color_[other] == kEmpty) {
            ++effect.liberties;
        } else if (color_[other] == color) {
            if (friends.insert(head_[other])) effect.stones += stones(other);
            roomy |= liberties(other) > kManyLiberties;
        } else if (color_[other] != kBorder && liberties(other) == 1) {
            if (victims.insert(head_[other])) effect.captured += stones(other);
            ++effect.liberties;
        }
    }
    if (roomy) effect.liberties = kManyLiberties;
    if (roomy || friends.size() == 0) return effect;

    if (friends.size() == 1 && victims.size() == 0) {
        effect.liberties = liberties_[friends[0]] - 1;
        for (int side : kSides)
            effect.liberties +=
                int(color_[point + side] == kEmpty) & !touches(point + side, friends[0]);
        return effect;
    }

    Grid<bool> seen{};
    seen[point] = true;
    for (int side : kSides) seen[point + side] = true;
    for (Point head : friends)
        for_each_stone(head, [&](Point stone) {
            for (int side : kSides) {
                Point other = stone + side;
                bool free = color_[other] == kEmpty;
                for (Point victim : victims) free |= head_[other] == victim;
                effect.liberties += int(free) & !std::exchange(seen[other], true);
            }
        });
    return effect;
}

uint64_t Board::hash_after(Point point, Color color) const {
    uint64_t hash = hash_ ^ kZobrist[color][point];
    Color enemy = opponent(color);
    PointList<4> victims;
    for (int side : kSides) {
        Point other = point + side;
        if (color_[other] == enemy && liberties(other) == 1 && victims.insert(head_[other]))
            for_each_stone(other, [&](Point stone) { hash ^= kZobrist[enemy][stone]; });
    }
    return hash;
}

void Board::play(Point point, Color color, Captures* captures) {
    ko_ = kPass;
    if (point == kPass) return;

    // What lies round a move cannot be predicted, so it is sorted out without a branch.
    PointList<4> friends, victims;
    int empty_sides = 0;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
        const Point head = head_[point + kSides[i]];
        const Color other = color_[point + kSides[i]];
        bool is_new = head != 0;
        for (int j = 0; j < i; ++j) is_new &= head != head_[point + kSides[j]];
        empty_sides += other == kEmpty;
        liberties_[head] -= is_new;
        friends.offer(head, is_new & (other == color));
        victims.offer(head, is_new & (other != color) & (liberties_[head] == 0));
    }
    color_[point] = color;
    head_[point] = next_[point] = uint16_t(point);
    liberties_[point] = uint16_t(empty_sides);
    stones_[point] = 1;
    hash_ ^= kZobrist[color][point];

    for (Point head : friends) merge(head, head_[point]);
    int captured = 0;
    for (Point head : victims) {
        captured += stones_[head];
        remove(head, captures);
    }
    if (captured == 1 && stones(point) == 1 && liberties(point) == 1) {
        ko_ = victims[0];
        ko_color_ = opponent(color);
    }
}

// Only the smaller chain is walked. Each of its stones joins the larger one after bringing its new
// liberties, so that no liberty counts twice.
void Board::merge(Point first, Point second) {
    auto [large, small] =
        stones_[first] >= stones_[second] ? std::pair{first, second} : std::pair{second, first};
    for_each_stone(small, [&, large = large](Point stone) {
        for (int side : kSides)
            liberties_[large] +=
                int(color_[stone + side] == kEmpty) & !touches(stone + side, large);
        head_[stone] = uint16_t(large);
    });
    stones_[large] += stones_[small];
    std::swap(next_[large], next_[small]);
}

void Board::remove(Point head, Captures* captures) {
    Color color = color_[head];
    for_each_stone(head, [&](Point stone) {
        color_[stone] = kEmpty;
        head_[stone] = 0;
        hash_ ^= kZobrist[color][stone];
        if (captures) captures->push(stone);
        PointList<4> freed;
        for (int side : kSides)
            if (color_[stone + side] == opponent(color) && freed.insert(head_[stone + side]))
                ++liberties_[head_[stone + side]];
    });
}

Grid<Color> Board::owners() const {
    Grid<Color> owners = color_;
    Grid<bool> seen{};
    for_each_point([&](Point start) {
        if (color_[start] != kEmpty || seen[start]) return;
        PointList<kMaxArea> region;
        region.push(start);
        seen[start] = true;
        int reaches = 0;  // kBlack and kWhite are one bit each
        for (int i = 0; i < region.size(); ++i)
            for (int side : kSides) {
                Point other = region[i] + side;
                if (is_stone(color_[other])) reaches |= color_[other];
                if (color_[other] == kEmpty && !std::exchange(seen[other], true))
                    region.push(other);
            }
        if (is_stone(Color(reaches)))
            for (Point point : region) owners[point] = Color(reaches);
    });
    return owners;
}

int Board::black_area_lead() const {
    int lead = 0;
    for (Color owner : owners()) lead += (owner == kBlack) - (owner == kWhite);
    return lead;
}

}  // namespace keima
