// The core under load, with no Python in the way of the sanitizers. test_sanitizers.py builds it.
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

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

EngineSettings settings(bool rollouts, bool networks, size_t nodes) {
    return {{Rule::kPuct, 2, 0.5, 3}, nodes, rollouts, networks, networks, 1, 1, 0.8f, 4, 8};
}

// Likes captures, and finds every position slightly good.
Device toy_device(int size) {
    return [=](Network network, size_t count, const uint8_t* planes, float* out) {
        if (network == Network::kValue) return void(std::fill_n(out, count, 0.1f));
        for (size_t i = 0; i < count * size_t(size * size); ++i)
            out[i] = planes[i * kPlanes + kCaptureSize] ? 0 : 2;
    };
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
    const std::vector<Device> devices(chosen.values ? 2 : 0, toy_device(size));
    const Tree& tree = search.tree();
    for (int move = 0; move < most_moves; ++move) {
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
    const std::vector<Device> devices(2, [&](auto... arguments) {
        if (++calls == 20) throw std::runtime_error("out of memory");
        toy_device(7)(arguments...);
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
        const Ownership found = rollout_ownership(*uniform_policy(), game.position(), 8, 0);
        for (Point point = 0; point < kGrid; ++point)
            CHECK(std::abs(found.black_lead[point]) + found.neutral[point] <= 1);
    }
}

}  // namespace

int main() {
    encode_random_games();
    for (int threads : {1, 4}) {
        play_a_game(5, settings(true, true, 100'000), threads, 70);
        play_a_game(7, settings(true, false, 1'000), threads, 60);
        play_a_game(7, settings(false, true, 100'000), threads, 60);
        play_a_game(19, settings(true, true, 20'000), threads, 3);
        survive_a_failing_device(threads);
    }
    std::puts("all passed");
}
