// The paper's asynchronous search (APV-MCTS), with threads on one tree.
//
// Search threads select, roll out and back up, and never wait for an evaluation: they queue the
// leaf for the value network, and expand with the tree policy's priors until the policy network's
// arrive. Each device has a thread that evaluates batches. A leaf is not expanded while the policy
// queue is full, so the expansion threshold rises just as far as the devices need.
#pragma once

#include <functional>

#include "engine/replies.hpp"
#include "engine/requests.hpp"
#include "go/game.hpp"
#include "go/random.hpp"
#include "rollout/policy.hpp"
#include "search/tree.hpp"

namespace keima {

// For each request: a logit for every action, a value, or both. A score may come with a value.
struct Answers {
    std::vector<float> logits, values, scores;
};
using EvaluateBatch = std::function<Answers(Network, std::span<const Request>)>;

struct EngineSettings {
    TreeSettings tree;
    size_t most_nodes;
    bool rollouts, values, policy;  // what it uses; without `policy`, the tree policy's priors stay
    bool joint;    // the value network gives the policy too, and a leaf is expanded by its answer
    bool resumes;  // the root never knows of a pass; see `advance`
    int expansion_threshold;
    float reply_share;
    int batch;
    int symmetries;  // each request's seed is below this
};

class ThreadedSearch {
public:
    ThreadedSearch(std::shared_ptr<const LinearPolicy> policy, const EngineSettings& settings,
                   const Game& root);

    // Plays a move at the root, and keeps what was searched below it.
    void advance(int action);

    // Runs so many simulations, or until the time is up, and leaves none in flight. With one
    // thread, the caller alternates between a batch of simulations and their evaluations, so the
    // result depends on the seed alone. What a device throws is thrown on, and clears the tree.
    void run(int simulations, double seconds, int threads, std::span<const EvaluateBatch> devices,
             uint64_t seed);

    const Tree& tree() const { return tree_; }

private:
    struct Worker {
        Random random;
        Game game;
    };
    class Budget;

    void prepare_root(Worker& worker, const EvaluateBatch* device);
    void run_alone(Worker& worker, Budget& budget, const EvaluateBatch* device);
    void run_together(Random& seeds, Budget& budget, int threads,
                      std::span<const EvaluateBatch> devices);

    void simulate(Worker& worker, Requests& requests);
    void descend(Worker& worker, int leaf);
    void expand(Worker& worker, int leaf, Requests& requests);
    void request(Worker& worker, int node, Network network, Requests& requests);
    void serve(const EvaluateBatch& device, Requests& requests, bool wait);
    void deliver(Network network, int node, std::span<const float> logits, float value,
                 float score);

    std::shared_ptr<const LinearPolicy> policy_;
    EngineSettings settings_;
    Game root_;
    Tree tree_;
    ReplyCache replies_;
};

}  // namespace keima
