// A batch of games from Python.
#pragma once

#include <stdexcept>

#include "bindings/arrays.hpp"
#include "go/game.hpp"

namespace keima {

// Checks that the games share a board size, and keeps them alive while the GIL is released.
class Batch {
public:
    explicit Batch(const nb::sequence& games) : owner_(games) {
        for (nb::handle item : owner_) {
            if (!nb::isinstance<Game>(item) || !nb::inst_ready(item))
                throw nb::type_error("a batch must hold games");
            games_.push_back(nb::inst_ptr<Game>(item));
            if (games_.back()->size() != games_.front()->size())
                throw BoardSizeError("the games of a batch must share a board size");
        }
        if (games_.empty()) throw std::invalid_argument("a batch needs at least one game");
    }

    size_t size() const { return games_.size(); }
    size_t side() const { return size_t(games_[0]->size()); }
    size_t area() const { return side() * side(); }
    const Game& operator[](size_t index) const { return *games_[index]; }

    template <typename T>
    std::span<const T> one_each(const Input<T>& array) const {
        if (array.size() != size()) throw std::invalid_argument("each game needs one value");
        return view(array);
    }

private:
    nb::tuple owner_;
    std::vector<const Game*> games_;
};

}  // namespace keima
