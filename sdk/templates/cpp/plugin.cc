#include <vp_abi/plugin.hpp>

#include <algorithm>

namespace {

class Scale {
public:
    explicit Scale(vpp::Call &call) : factor_(static_cast<float>(call.attr(0).f)) {}

    void run(vpp::Call &call) const {
        for (int32_t row = 0; row < call.rows(); row++) {
            const auto x = call.input<float>(0, row);
            const auto y = call.output<float>(0, row, x.view());
            std::transform(x.begin(), x.end(), y.begin(), [&](float v) { return v * factor_; });
        }
    }

private:
    float factor_;
};

void describe(vpp::Plugin &plugin) {
    plugin.name = "@NAME@";
    plugin.version = "0.1.0";
    plugin.help = "Scales tensors.";

    vpp::Operator &scale = plugin.add<Scale>("scale", "Multiplies a tensor by a number.");
    scale.flags = VP_OP_CONCURRENT;
    scale.input("x", "Any shape.", VP_F32);
    scale.output("y", "x * factor.", VP_F32);
    scale.attr("factor", "What to multiply by.", VP_FLOAT, "1");
}

} // namespace

VPP_PLUGIN(describe);
