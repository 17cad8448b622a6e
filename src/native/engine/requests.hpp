// The positions that wait for a network, between the search's threads and the devices'.
#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "go/game.hpp"

namespace keima {

enum class Network { kPolicy, kValue };

struct Request {
    int node;
    uint64_t seed;
    Game game;
};

struct RequestBatch {
    Network network;
    std::vector<Request> requests;
};

class Requests {
public:
    // `room` is the length at which a queue counts as full.
    Requests(size_t batch, size_t room, int producers)
        : batch_(batch), room_(room), producers_(producers) {}

    void push(Network network, Request request);
    bool is_full(Network network);
    void wait_for_room(Network network);

    // From the longer queue. It is empty only if nothing waits and, with `wait`, nothing ever will.
    RequestBatch take(bool wait);

    void producer_done();

    // After a failure: wakes every thread, and gives them nothing more.
    void abandon();
    bool is_abandoned();

private:
    std::deque<Request>& queue(Network network) { return queues_[size_t(network)]; }

    const size_t batch_, room_;
    int producers_;
    bool abandoned_ = false;
    std::array<std::deque<Request>, 2> queues_;
    std::mutex mutex_;
    std::condition_variable pushed_, taken_;
};

}  // namespace keima
