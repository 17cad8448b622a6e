// keima._native.go
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "bindings/batch.hpp"
#include "go/history.hpp"
#include "go/planes.hpp"

using namespace keima;
using namespace nb::literals;

namespace {

Color to_color(int color) {
    if (color != kBlack && color != kWhite)
        throw std::invalid_argument("a colour must be BLACK or WHITE");
    return Color(color);
}

// The names are in the order of KoRule.
constexpr std::array kKoRules = {"simple", "positional", "situational"};

KoRule to_ko_rule(const std::string& name) {
    for (size_t i = 0; i < kKoRules.size(); ++i)
        if (name == kKoRules[i]) return KoRule(i);
    throw std::invalid_argument("the ko rule must be simple, positional or situational");
}

void construct(Game* game, int size, double komi, const std::vector<uint16_t>& black,
               const std::vector<uint16_t>& white, int first, const std::string& ko,
               std::optional<int> max_moves) {
    Position start(size, black, white, to_color(first));
    new (game) Game(start, komi, to_ko_rule(ko), max_moves.value_or(3 * size * size));
}

void play(Game& game, int action, bool lenient, bool suicide) {
    try {
        game.play(action, lenient, suicide);
    } catch (const std::invalid_argument& cause) {
        throw std::invalid_argument("move " + std::to_string(game.position().turn + 1) +
                                    " is illegal: " + cause.what());
    }
}

Game after(const Game& game, const std::vector<int>& actions, bool lenient, bool suicide) {
    Game next = game;
    for (int action : actions) play(next, action, lenient, suicide);
    return next;
}

// A pickled game: the constructor's arguments in order, then its actions and its `passes`.
using Actions = std::vector<uint16_t>;
using State = std::tuple<int, double, Actions, Actions, int, std::string, int, Actions, int>;

State get_state(const Game& game) {
    const Position& position = game.position();
    const Grid<Color> setup = game.setup();
    Actions black, white;
    for (int action = 0; action < game.size() * game.size(); ++action) {
        Color stone = setup[to_point(action, game.size())];
        if (stone != kEmpty) (stone == kBlack ? black : white).push_back(uint16_t(action));
    }
    Color first = position.turn % 2 ? opponent(position.to_move) : position.to_move;
    std::string ko = kKoRules[size_t(game.ko_rule())];
    return State(game.size(), game.komi(), black, white, first, ko, game.max_moves(),
                 game.actions(), position.passes);
}

void set_state(Game* game, const State& state) {
    const auto& [size, komi, black, white, first, ko, max_moves, actions, passes] = state;
    Game restored(Position(size, black, white, to_color(first)), komi, to_ko_rule(ko), max_moves);
    for (int action : actions) {
        play(restored, action, true, true);
        // Only the last `passes` passes count. The game was resumed after any just before them.
        if (std::ssize(actions) - restored.position().turn == passes) restored.resume();
    }
    new (game) Game(std::move(restored));
}

// Returns a method that calls the function of this name in keima/go/display.py.
auto shown_by(const char* function) {
    return [function](nb::handle_t<Game> game) {
        return nb::module_::import_("keima.go.display").attr(function)(game);
    };
}

template <typename Stones>
Output<uint8_t> to_array(const Game& game, const Stones& stones) {
    auto array = allocate<uint8_t>({size_t(game.size()), size_t(game.size())});
    uint8_t* out = array.data();
    game.position().board.for_each_point([&](Point point) { *out++ = stones[point]; });
    return array;
}

// Row i of `spans` locates game i in `actions`, where its Black stones, White stones and moves lie
// end to end: (start, Black stones, White stones, moves to play, first colour).
std::vector<Game> replay(int size, const Input<uint16_t>& actions,
                         nb::ndarray<const int64_t, nb::shape<-1, 5>, nb::device::cpu> spans,
                         const Input<float>& komis) {
    if (komis.size() != spans.shape(0)) throw std::invalid_argument("each game needs a komi");
    nb::gil_scoped_release unlocked;
    std::vector<Game> games;
    games.reserve(spans.shape(0));
    for (size_t i = 0; i < spans.shape(0); ++i) {
        auto rest = view(actions);
        auto take = [&](int column) {
            auto count = size_t(spans(i, column));
            if (count > rest.size()) throw std::invalid_argument("a game lies outside the actions");
            return std::exchange(rest, rest.subspan(count)).first(count);
        };
        take(0);
        auto black = take(1), white = take(2), moves = take(3);
        Position start(size, black, white, to_color(int(spans(i, 4))));
        games.emplace_back(start, komis(i), KoRule::kPositional, 3 * size * size);
        games.back().reserve(moves.size());
        for (int action : moves) play(games.back(), action, true, true);
    }
    return games;
}

std::span<const uint8_t> checked_symmetries(const Batch& games, const Input<uint8_t>& array) {
    auto symmetries = games.one_each(array);
    for (int symmetry : symmetries)
        if (symmetry >= kSymmetries) throw std::invalid_argument("a symmetry must be from 0 to 7");
    return symmetries;
}

Output<uint8_t> encode_batch(const nb::sequence& sequence, int planes,
                             const Input<uint8_t>& symmetry_array) {
    Batch games(sequence);
    auto symmetries = checked_symmetries(games, symmetry_array);
    if (planes < 1 || planes > kPlanes) throw std::invalid_argument("planes must be from 1 to 49");
    auto array = allocate<uint8_t>({games.size(), games.side(), games.side(), size_t(planes)});
    nb::gil_scoped_release unlocked;
    LadderReader ladders;
    for (size_t i = 0; i < games.size(); ++i)
        encode(games[i].position(), symmetries[i], planes, ladders,
               array.data() + i * games.area() * planes);
    return array;
}

Output<uint8_t> encode_histories(const nb::sequence& sequence,
                                 const Input<uint8_t>& symmetry_array) {
    Batch games(sequence);
    auto symmetries = checked_symmetries(games, symmetry_array);
    auto array = allocate<uint8_t>({games.size(), games.side(), games.side(), kHistoryPlanes});
    nb::gil_scoped_release unlocked;
    for (size_t i = 0; i < games.size(); ++i)
        encode_history(games[i], symmetries[i], array.data() + i * games.area() * kHistoryPlanes);
    return array;
}

Output<int8_t> black_owners(const nb::sequence& sequence) {
    Batch games(sequence);
    auto array = allocate<int8_t>({games.size(), games.area()});
    nb::gil_scoped_release unlocked;
    int8_t* out = array.data();
    for (size_t i = 0; i < games.size(); ++i) {
        const Board& board = games[i].position().board;
        const Grid<Color> owners = board.owners();
        board.for_each_point([&](Point point) {
            *out++ = int8_t((owners[point] == kBlack) - (owners[point] == kWhite));
        });
    }
    return array;
}

template <bool (Game::*allows)(Point) const>
Output<bool> move_masks(const nb::sequence& sequence) {
    Batch games(sequence);
    auto array = allocate<bool>({games.size(), games.area()});
    nb::gil_scoped_release unlocked;
    bool* out = array.data();
    for (size_t i = 0; i < games.size(); ++i)
        games[i].position().board.for_each_point(
            [&](Point point) { *out++ = (games[i].*allows)(point); });
    return array;
}

Output<bool> losing_ladder_moves(const nb::sequence& sequence) {
    Batch games(sequence);
    auto array = allocate<bool>({games.size(), games.area()});
    nb::gil_scoped_release unlocked;
    bool* out = array.data();
    LadderReader ladders;
    for (size_t i = 0; i < games.size(); ++i) {
        const Position& position = games[i].position();
        Grid<bool> loses{};
        for (Point move : ladders.losing_moves(position.board, position.to_move))
            loses[move] = true;
        position.board.for_each_point([&](Point point) { *out++ = loses[point]; });
    }
    return array;
}

}  // namespace

NB_MODULE(go, m) {
    nb::set_leak_warnings(false);  // the commands skip Python's last garbage collection
    m.attr("SOURCE_DIGEST") = KEIMA_SOURCE_DIGEST;
    m.attr("PLANES") = int(kPlanes);
    m.attr("HISTORY_PLANES") = kHistoryPlanes;

    nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
        try {
            std::rethrow_exception(thrown);
        } catch (const BoardSizeError& error) {
            nb::object kind = nb::module_::import_("keima.base.errors").attr("BoardSizeError");
            PyErr_SetString(kind.ptr(), error.what());
        }
    });

    nb::class_<Game>(m, "Game")
        .def("__init__", construct, "size"_a = 19, "komi"_a = 7.5, nb::kw_only(),
             "black"_a = nb::tuple(), "white"_a = nb::tuple(), "first"_a = int(kBlack),
             "ko"_a = "positional", "max_moves"_a = nb::none())
        .def_prop_ro("size", &Game::size)
        .def_prop_ro("komi", &Game::komi)
        .def_prop_ro("pass_action", [](const Game& game) { return game.size() * game.size(); })
        .def_prop_ro("to_move", [](const Game& game) { return int(game.position().to_move); })
        .def_prop_ro("turn", [](const Game& game) { return game.position().turn; })
        .def_prop_ro("passes", [](const Game& game) { return game.position().passes; })
        .def_prop_ro("actions", &Game::actions)
        .def_prop_ro("is_over", &Game::is_over)
        .def("stones", [](const Game& game) { return to_array(game, game.position().board); })
        .def("setup", [](const Game& game) { return to_array(game, game.setup()); })
        .def("black_score", &Game::black_score)
        .def("outcome", &Game::outcome)
        .def(
            "is_legal",
            [](const Game& game, int action) {
                return action >= 0 && action <= game.size() * game.size() &&
                       game.is_legal(to_point(action, game.size()));
            },
            "action"_a)
        .def("play", play, "action"_a, nb::kw_only(), "lenient"_a = false, "suicide"_a = false)
        .def("after", after, "actions"_a, nb::kw_only(), "lenient"_a = false, "suicide"_a = false)
        .def("resume", &Game::resume)
        .def("__copy__", [](const Game& game) { return game; })
        .def("__deepcopy__", [](const Game& game, nb::handle) { return game; })
        .def("__getstate__", get_state)
        .def("__setstate__", set_state)
        .def("__repr__", shown_by("game_repr"))
        .def("__str__", shown_by("game_str"))
        .def("_repr_svg_", shown_by("game_svg"));

    m.def("replay", replay, "size"_a, "actions"_a, "spans"_a, "komis"_a);
    m.def("encode", encode_batch, "games"_a, "planes"_a, "symmetries"_a);
    m.def("encode_history", encode_histories, "games"_a, "symmetries"_a);
    m.def("black_owners", black_owners, "games"_a);
    m.def("legal_moves", move_masks<&Game::is_legal>, "games"_a);
    m.def("sensible_moves", move_masks<&Game::is_sensible>, "games"_a);
    m.def("losing_ladder_moves", losing_ladder_moves, "games"_a);
}
