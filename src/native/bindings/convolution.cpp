// keima._native.convolution
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>
#include <future>
#include <stdexcept>

#include "bindings/arrays.hpp"
#include "convolution/trunk.hpp"

using namespace keima;
using namespace nb::literals;

namespace {

template <typename T, int kDimensions>
using Array = nb::ndarray<T, nb::ndim<kDimensions>, nb::c_contig, nb::device::cpu>;
using Features = Array<const float, 4>;

constexpr size_t kLeastWorkForAThread = 1 << 23;  // multiplications; less is not worth its start

void require(bool holds, const char* complaint) {
    if (!holds) throw std::invalid_argument(complaint);
}

template <typename Boards>
bool has_shape(const Boards& array, const Layer& layer, int channels) {
    const int shape[] = {layer.boards, layer.side, layer.side, channels};
    return std::equal(shape, shape + 4, array.shape_ptr());
}

template <typename Boards>
Layer describe(const Features& features, const Boards& result) {
    const Layer layer{int(features.shape(0)), int(features.shape(1)), int(features.shape(3)),
                      int(result.shape(3))};
    require(has_shape(features, layer, layer.inputs) && has_shape(result, layer, layer.outputs),
            "the boards must be square, and alike on both sides of a layer");
    for (int channels : {layer.inputs, layer.outputs})
        require(channels > 0 && channels <= 4096 && channels % kChannelStep == 0,
                "channels must come in sixteens, up to 4096");
    require(layer.side <= 1024, "a board is too large");
    return layer;
}

int team_size(const Layer& layer, int threads, size_t layers = 1) {
    size_t work =
        layers * size_t(layer.boards) * layer.area() * size_t(layer.inputs * layer.outputs);
    return std::max(std::min({threads, layer.boards, int(work / kLeastWorkForAThread)}), 1);
}

// Calls work(member, that member's layer, its first point) for an equal share of the boards each.
template <typename Work>
void share_out(const Layer& layer, int team, Work work) {
    auto run = [&](int member) {
        auto edge = [&](int n) { return int(int64_t(layer.boards) * n / team); };
        Layer part = layer;
        part.boards = edge(member + 1) - edge(member);
        work(member, part, size_t(edge(member)) * layer.area());
    };
    std::vector<std::future<void>> others;
    for (int member = 1; member < team; ++member)
        others.push_back(std::async(std::launch::async, run, member));
    run(0);
    for (auto& other : others) other.get();
}

void convolve_into(const Features& features, const Filters& filters, const Array<float, 4>& result,
                   const std::optional<Input<float>>& bias, const std::optional<Features>& skip,
                   bool relu, const std::optional<Features>& gate, int threads) {
    const Layer layer = describe(features, result);
    require(filters.inputs() == layer.inputs && filters.outputs() == layer.outputs,
            "the filters do not fit the channels");
    require(!bias || int(bias->size()) == layer.outputs, "each output needs a bias");
    require(!skip || has_shape(*skip, layer, layer.outputs), "a skip must have the result's shape");
    require(!gate || has_shape(*gate, layer, layer.outputs), "a gate must have the result's shape");
    nb::gil_scoped_release unlocked;
    share_out(layer, team_size(layer, threads), [&](int, const Layer& part, size_t point) {
        const Finish finish{bias ? bias->data() : nullptr,
                            skip ? skip->data() + point * layer.outputs : nullptr, relu,
                            gate ? gate->data() + point * layer.outputs : nullptr};
        filters.convolve(part.boards, part.side, features.data() + point * layer.inputs, finish,
                         result.data() + point * layer.outputs);
    });
}

void add_weight_gradients(const Features& features, const Features& gradient,
                          const Array<float, 4>& filters, const Array<float, 2>& biases, int lanes,
                          bool in_bf16) {
    const Layer layer = describe(features, gradient);
    const size_t threads = filters.shape(0);
    require(threads && filters.size() == threads * layer.filter_size() &&
                biases.size() == threads * layer.outputs,
            "the sums do not fit");
    require((lanes == 4 || lanes == 8 || lanes == 16) && lanes <= widest_lanes(),
            "this processor has no such lanes");
    require(!in_bf16 || has_fast_bf16(), "this processor has no fast bf16");
    const int team = team_size(layer, int(std::min<size_t>(threads, 1024)));
    nb::gil_scoped_release unlocked;
    share_out(layer, team, [&](int member, const Layer& part, size_t point) {
        const Gradients sums{filters.data() + member * layer.filter_size(),
                             biases.data() + member * layer.outputs};
        add_gradients(part, features.data() + point * layer.inputs,
                      gradient.data() + point * layer.outputs, sums, lanes, in_bf16);
    });
}

auto run_trunk(const Trunk& trunk, const Array<const uint8_t, 4>& planes, int threads) {
    const Layer layer{int(planes.shape(0)), int(planes.shape(1)), trunk.width(), trunk.width()};
    require(has_shape(planes, layer, trunk.planes()), "the planes do not fit the trunk");
    require(layer.side >= 1 && layer.side <= 1024, "a board is too small or too large");
    require(trunk.convolutions() % 2, "the trunk lacks a convolution");
    auto points = allocate<float>({size_t(layer.boards), layer.area(), kPointOutputs});
    auto means = allocate<float>({size_t(layer.boards), size_t(trunk.width())});
    {
        nb::gil_scoped_release unlocked;
        const int team = team_size(layer, threads, trunk.convolutions());
        share_out(layer, team, [&](int, const Layer& part, size_t point) {
            trunk.run(planes.data() + point * trunk.planes(), part.boards, part.side,
                      points.data() + point * kPointOutputs,
                      means.data() + point / layer.area() * trunk.width());
        });
    }
    return std::tuple{points, means};
}

}  // namespace

NB_MODULE(convolution, m) {
    m.attr("CHANNEL_STEP") = kChannelStep;
    m.attr("LANES") = widest_lanes();
    m.attr("QUANTISED_LANES") = widest_quantised_lanes();
    m.attr("HAS_FAST_BF16") = has_fast_bf16();
    nb::class_<Filters>(m, "Filters")
        .def(
            "__init__",
            [](Filters* filters, const Array<const float, 3>& terms, bool quantises, int lanes) {
                new (filters) Filters({terms.data(), terms.size()}, int(terms.shape(1)),
                                      int(terms.shape(2)), quantises, lanes);
            },
            "terms"_a, "quantises"_a, "lanes"_a)
        .def_prop_ro("outputs", &Filters::outputs);
    m.def("convolve", convolve_into, "features"_a, "filters"_a, "result"_a.noconvert(),
          "bias"_a = nb::none(), "skip"_a = nb::none(), "relu"_a = false, "gate"_a = nb::none(),
          "threads"_a = 1);
    m.def("add_weight_gradients", add_weight_gradients, "features"_a, "gradient"_a,
          "filters"_a.noconvert(), "biases"_a.noconvert(), "lanes"_a, "in_bf16"_a);

    m.attr("POINT_OUTPUTS") = kPointOutputs;
    nb::class_<Trunk>(m, "Trunk")
        .def(
            "__init__",
            [](Trunk* trunk, int planes, int width, const Input<float>& head) {
                new (trunk) Trunk(planes, width, view(head));
            },
            "planes"_a, "width"_a, "head"_a)
        .def(
            "add",
            [](Trunk& trunk, const Filters& filters, const Input<float>& bias,
               const Input<float>& shift) { trunk.add(filters, view(bias), view(shift)); },
            "filters"_a, "bias"_a, "shift"_a)
        .def("run", run_trunk, "planes"_a, "threads"_a = 1);
}
