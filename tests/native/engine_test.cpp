// The core under load, with no Python in the way of the sanitizers. test_sanitizers.py builds it.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "convolution/winograd.hpp"
#include "engine/rollouts.hpp"
#include "engine/search.hpp"
#include "go/planes.hpp"

using namespace keima;

#define CHECK(condition)                                                    \
    if (!(condition)) {                                                     \
        std::fprintf(stderr, "line %d: %s failed\n", __LINE__, #condition); \
        std::exit(1);                                                       \
    }

namespace {

std::shared_ptr<const LinearPolicy> uniform_policy() {
    auto features = std::make_shared<FeatureSet>(std::array<std::span<const uint64_t>, 4>{});
    std::vector<float> zeros(size_t(features->size()));
    return std::make_shared<LinearPolicy>(features, zeros, zeros);
}

Game empty_board(int size) {
    return {Position(size, {}, {}, kBlack), 7.5, KoRule::kPositional, 999};
}

EngineSettings settings(bool rollouts, bool networks, size_t nodes, bool joint = false) {
    return {{Rule::kPuct, 2, 0.5, 3, 0, true, 0.3f},
            nodes,
            rollouts,
            networks,
            networks,
            joint,
            true,
            1,
            0.8f,
            4,
            8};
}

// Likes every third point, and finds every position slightly good.
Answers toy_device(Network, std::span<const Request> requests) {
    Answers answers{{}, std::vector(requests.size(), 0.1f), std::vector(requests.size(), 2.0f)};
    for (const Request& request : requests) {
        const int size = request.game.size();
        for (int action = 0; action <= size * size; ++action) {
            const bool is_legal = request.game.is_legal(to_point(action, size));
            answers.logits.push_back(!is_legal ? -INFINITY : action % 3 ? 0 : 2);
        }
    }
    return answers;
}

// Nothing is in flight, links agree, and no node has fewer visits than its children. Counts nodes.
size_t check_below(const Tree& tree, int index) {
    const Node& node = tree[index];
    CHECK(node.in_flight == 0);
    size_t nodes = 1;
    int visits = 0;
    float priors = 0;
    for (int i = 0; i < node.children; ++i) {
        const Node& child = tree[node.first_child + i];
        CHECK(child.parent == index);
        visits += child.visits;
        priors += child.prior;
        nodes += check_below(tree, node.first_child + i);
    }
    CHECK(visits <= node.visits);
    CHECK(!node.children || std::abs(priors - 1) < 1e-3);
    return nodes;
}

void play_a_game(int size, const EngineSettings& chosen, int threads, int most_moves) {
    ThreadedSearch search(uniform_policy(), chosen, empty_board(size));
    const std::vector<EvaluateBatch> devices(chosen.values ? 2 : 0, toy_device);
    const Tree& tree = search.tree();
    for (int move = 0; move < most_moves; ++move) {
        search.run(0, 0, 1, devices, 0);
        const int before = tree[Tree::kRoot].visits;
        search.run(60, 1e9, threads, devices, uint64_t(move));
        CHECK(tree[Tree::kRoot].visits == before + 60);
        CHECK(check_below(tree, Tree::kRoot) == tree.size());
        CHECK(tree.size() <= chosen.most_nodes);

        auto moves = tree.children(tree[Tree::kRoot]);
        const Node best = *std::max_element(moves.begin(), moves.end(),
                                            [](auto& a, auto& b) { return a.visits < b.visits; });
        search.advance(best.action);
        CHECK(best.action == size * size || tree[Tree::kRoot].visits == best.visits);
    }
}

void survive_a_failing_device(int threads) {
    ThreadedSearch search(uniform_policy(), settings(true, true, 100'000), empty_board(7));
    std::atomic<int> calls = 0;
    const std::vector<EvaluateBatch> devices(2, [&](auto... arguments) {
        if (++calls == 20) throw std::runtime_error("out of memory");
        return toy_device(arguments...);
    });
    bool has_thrown = false;
    try {
        search.run(100'000, 1e9, threads, devices, 0);
    } catch (const std::runtime_error&) {
        has_thrown = true;
    }
    CHECK(has_thrown);
    search.run(50, 1e9, threads, devices, 0);
    CHECK(search.tree()[Tree::kRoot].visits == 50);
    check_below(search.tree(), Tree::kRoot);
}

void encode_random_games() {
    Random random(1);
    LadderReader ladders;
    std::vector<uint8_t> planes(kMaxArea * kPlanes);
    for (int size = kMinSize; size <= kMaxSize; size += 2) {
        Game game = empty_board(size);
        for (int tries = 0; tries < 4 * size * size; ++tries) {
            const int action = int(random.below(uint64_t(size * size + 1)));
            if (!game.is_legal(to_point(action, size))) continue;
            game.play(action);
            encode(game.position(), tries % kSymmetries, 1 + tries % kPlanes, ladders,
                   planes.data());
        }
        CHECK(std::abs(roll_out(*uniform_policy(), game.position(), random).black_area_lead()) <=
              size * size);
    }
}

// Arrays from Python are aligned for a float, and not for a vector of them.
void convolve_unaligned_arrays(int lanes) {
    const Layer layer{2, 9, kChannelStep, kChannelStep};
    const size_t count = 2 * layer.area() * kChannelStep;
    std::vector<float> ones(count + 1, 1), filters(layer.filter_size() + 1), result(count + 1);
    convolve(layer, &ones[1], &filters[1], {&ones[1], &ones[1], true}, &result[1], lanes);
    CHECK(size_t(std::count(result.begin(), result.end(), 2.0f)) == count);
    std::vector<float> biases(kChannelStep + 1);
    const bool in_bf16 = lanes == 16 && has_fast_bf16();
    add_gradients(layer, &ones[1], &result[1], {&filters[1], &biases[1]}, lanes, in_bf16);
    CHECK(biases.back() == float(2 * 2 * layer.area()));
    CHECK(std::count(filters.begin(), filters.end(), 0.0f) < std::ssize(filters));
}

}  // namespace

int main() {
    for (int lanes = 4; lanes <= widest_lanes(); lanes *= 2) convolve_unaligned_arrays(lanes);
    encode_random_games();
    for (int threads : {1, 4}) {
        play_a_game(5, settings(true, true, 100'000), threads, 70);
        play_a_game(7, settings(true, false, 1'000), threads, 60);
        play_a_game(7, settings(false, true, 100'000), threads, 60);
        play_a_game(19, settings(true, true, 20'000), threads, 3);
        play_a_game(7, settings(false, true, 2'000, true), threads, 60);
        play_a_game(5, settings(true, true, 100'000, true), threads, 70);
        survive_a_failing_device(threads);
    }
    std::puts("all passed");
}
