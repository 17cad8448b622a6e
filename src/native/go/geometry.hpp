// Points, colours and the eight symmetries.
//
// Python sees *actions*: row * size + column from the top left corner, with pass at size * size.
// The core works on *points*: indices into one padded grid that serves every board size, whose
// border is two points thick so that a pattern can be read without a bounds check.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace keima {

inline constexpr int kMinSize = 5;
inline constexpr int kMaxSize = 19;
inline constexpr int kMaxArea = kMaxSize * kMaxSize;
inline constexpr int kStride = kMaxSize + 2;  // neighbouring rows share their side borders
inline constexpr int kRows = kMaxSize + 5;
inline constexpr int kGrid = kRows * kStride;
inline constexpr int kSymmetries = 8;

using Point = int;
inline constexpr Point kPass = 0;  // a border point; it also stands for "no point"

template <typename T>
using Grid = std::array<T, kGrid>;

enum Color : uint8_t { kEmpty = 0, kBlack = 1, kWhite = 2, kBorder = 3 };

constexpr Color opponent(Color color) { return Color(color ^ 3); }
constexpr bool is_stone(Color color) { return color == kBlack || color == kWhite; }

inline constexpr std::array<int, 4> kSides = {-kStride, -1, 1, kStride};
inline constexpr std::array<int, 4> kCorners = {-kStride - 1, -kStride + 1, kStride - 1,
                                                kStride + 1};

constexpr Point point_at(int row, int column) { return (row + 2) * kStride + column + 2; }
constexpr int row_of(Point point) { return point / kStride - 2; }
constexpr int column_of(Point point) { return point % kStride - 2; }

constexpr Point to_point(int action, int size) {
    return action == size * size ? kPass : point_at(action / size, action % size);
}

constexpr int to_action(Point point, int size) {
    return point == kPass ? size * size : row_of(point) * size + column_of(point);
}

// Bit 0 flips the rows, bit 1 flips the columns, and then bit 2 transposes.
// `last` is the highest coordinate; 0 turns offsets about the origin.
constexpr std::pair<int, int> transform(int row, int column, int symmetry, int last) {
    if (symmetry & 1) row = last - row;
    if (symmetry & 2) column = last - column;
    return symmetry & 4 ? std::pair{column, row} : std::pair{row, column};
}

// A short list that lives on the stack.
template <int Capacity>
class PointList {
public:
    void push(Point point) { points_[size_++] = uint16_t(point); }
    // As `push` if `wanted`, without a branch. There must be room for one more in any case.
    void offer(Point point, bool wanted) {
        points_[size_] = uint16_t(point);
        size_ += wanted;
    }
    void clear() { size_ = 0; }
    int size() const { return size_; }
    Point operator[](int index) const { return points_[index]; }
    const uint16_t* begin() const { return points_.data(); }
    const uint16_t* end() const { return points_.data() + size_; }

    // Adds the point unless it is there already, and says whether it did.
    bool insert(Point point) {
        for (Point other : *this)
            if (other == point) return false;
        push(point);
        return true;
    }

private:
    std::array<uint16_t, Capacity> points_;
    int size_ = 0;
};

}  // namespace keima
