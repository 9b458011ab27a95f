// The C++ layer, as a plugin that is part of this program.
#include <vp_abi/host.h>
#include <vp_abi/plugin.hpp>

#include <gtest/gtest.h>

#include <cstring>
#include <fstream>
#include <numeric>
#include <thread>
#include <unistd.h>

namespace {

int live_throwers;

struct Thrower {
    explicit Thrower(vpp::Call &call) : what(call.attr(0).s) {
        if (what == "early")
            throw vpp::Error(VP_ERR_USAGE, "refused early");
        live_throwers++;
    }
    ~Thrower() { live_throwers--; }

    void run(vpp::Call &call) const {
        if (what == "standard")
            throw std::out_of_range("100% %s");
        if (what == "memory")
            throw std::bad_alloc();
        if (what == "number")
            throw 7;
        if (what == "dtype")
            call.input<uint8_t>(0, 0);
        if (what == "iterate")
            call.input<float>(0, 0).begin();
        if (what == "reject")
            return call.reject(0, "100% bad");
        call.output(0, 0, vp_bytes_view(-1));
    }
    std::string what;
};

struct Transpose {
    void run(vpp::Call &call) const {
        const auto x = call.input<float>(0, 0);
        const auto y = call.output<double>(0, 0, {x.shape(1), x.shape(0)});
        for (int64_t i = 0; i < x.shape(0); i++)
            for (int64_t j = 0; j < x.shape(1); j++)
                y(j, i) = x(i, j);
        call.set_prop(y.view(), vp_bool("transposed", 1));
    }
};

// Sums its input on a thread of its own, by way of an item that it makes in a scope.
struct Later {
    ~Later() {
        if (thread.joinable())
            thread.join();
    }

    vp_status run(vpp::Call &call) {
        thread = std::thread([this, call] {
            vpp::in_scope(call.args().op, VP_CPU, [&](vpp::Call &scope) {
                const vpp::Tensor<float> start(scope.alloc(vp_tensor_view(VP_F32, 0, nullptr)));
                start() = 100;
                kept = vpp::Item(start.view());
            });
            vpp::resume_call(call, [&](vpp::Call &resumed) {
                const vpp::Item copy = kept;
                const vpp::Tensor<const float> start(resumed.use(copy, VP_READ));
                const auto x = resumed.input<float>(0, 0);
                resumed.output<double>(0, 0, {})() = std::accumulate(x.begin(), x.end(), start());
            });
        });
        return VP_PENDING;
    }
    void flush(vpp::Call &) { flushes++; }
    void flush_epoch(vpp::Call &) { epochs++; }
    void commit(vpp::Call &) { commits++; }

    std::thread thread;
    vpp::Item kept;
    static inline int flushes;
    static inline int epochs;
    static inline int commits;
};

std::string note_path() { return testing::TempDir() + "vp_note_" + std::to_string(getpid()); }

struct Writer {
    explicit Writer(vpp::Call &call) : file(call, note_path().c_str()) {}

    void run(vpp::Call &call) {
        file.write(call, "written");
        if (call.attr(0).s)
            throw std::runtime_error(call.attr(0).s);
        call.output<double>(0, 0, {})() = 0;
    }
    void commit(vpp::Call &call) { file.commit(call); }

    vpp::File file;
};

template <class T> vpp::Operator &add(vpp::Plugin &plugin, const char *name, uint32_t port_flags) {
    vpp::Operator &op = plugin.add<T>(name, "");
    op.input("x", "", VP_F32).flags = port_flags;
    op.output("y", "");
    return op;
}

void describe(vpp::Plugin &plugin) {
    plugin.name = "cpp";
    add<Thrower>(plugin, "thrower", VP_PORT_STRIDED).attr("what", "", VP_STRING);
    add<Transpose>(plugin, "transpose", VP_PORT_STRIDED);
    add<Writer>(plugin, "writer", 0).attr("what", "", VP_STRING);
    add<Later>(plugin, "later", 0);
}

class CppLayer : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(vp_runtime_create(nullptr, &runtime, &err), VP_OK);
        ASSERT_EQ(vp_plugin_add(runtime, vp_plugin_entry, nullptr, &err), VP_OK) << err.message;
    }

    void TearDown() override {
        vp_memory_stats stats = {sizeof stats};
        EXPECT_EQ(vp_memory_get_stats(runtime, VP_CPU, &stats, nullptr), VP_OK);
        EXPECT_EQ(stats.items, 0);
        EXPECT_EQ(live_throwers, 0);
        vp_runtime_destroy(runtime);
    }

    // Calls an operator on the strided tensor [[1, 2], [4, 5]].
    vp_status call(const char *name, const char *what = nullptr) {
        static float numbers[] = {1, 2, 3, 4, 5, 6};
        const int64_t shape[] = {2, 2};
        vp_view view = vp_tensor_view(VP_F32, 2, shape);
        view.data = numbers;
        view.strides[0] = 3;
        const vp_value attr = vp_string("what", what);
        const vp_value *attrs[] = {&attr};
        vp_op *op;
        VP_TRY(vp_op_create(runtime, name, attrs, what ? 1 : 0, VP_CPU, &op, &err));

        vp_item *in;
        vp_item *out = nullptr;
        VP_TRY(vp_item_wrap(runtime, &view, nullptr, nullptr, VP_NO_STREAM, &in, &err));
        const vp_status status = vp_op_call(op, 1, &in, &out, VP_NO_STREAM, &err);
        if (status == VP_OK) {
            const vpp::Tensor<double> tensor(*vp_item_view(out));
            result.assign(tensor.begin(), tensor.end());
            is_transposed = vp_item_prop(out, "transposed") != nullptr;
        }
        vp_item_release(in);
        vp_item_release(out);
        vp_op_destroy(op);
        return status;
    }

    bool says(const char *text) const { return std::strstr(err.message, text) != nullptr; }

    vp_runtime *runtime = nullptr;
    vp_error err = {};
    std::vector<double> result;
    bool is_transposed = false;
};

TEST_F(CppLayer, IndexingFollowsStrides) {
    ASSERT_EQ(call("cpp.transpose"), VP_OK) << err.message;
    EXPECT_EQ(result, (std::vector<double>{1, 4, 2, 5}));
    EXPECT_TRUE(is_transposed);
}

TEST_F(CppLayer, ThreadsScopesAndKeptItemsWork) {
    Later::flushes = Later::epochs = Later::commits = 0;
    ASSERT_EQ(call("cpp.later"), VP_OK) << err.message;
    EXPECT_EQ(result, std::vector<double>{112});
    EXPECT_EQ(Later::flushes, 1);
    EXPECT_EQ(Later::epochs, 1);
    EXPECT_EQ(Later::commits, 1);
}

TEST_F(CppLayer, AFileAppearsOnlyAfterItsCommit) {
    EXPECT_EQ(call("cpp.writer", "failure"), VP_ERR_PLUGIN);
    EXPECT_FALSE(std::ifstream(note_path()).is_open());
    ASSERT_EQ(call("cpp.writer"), VP_OK) << err.message;
    std::string word;
    std::ifstream(note_path()) >> word;
    EXPECT_EQ(word, "written");
    std::remove(note_path().c_str());
}

TEST_F(CppLayer, ExceptionsBecomeErrors) {
    const struct {
        const char *what;
        vp_status code;
        const char *message;
    } cases[] = {
        {"early", VP_ERR_USAGE, "refused early"},
        {"standard", VP_ERR_PLUGIN, "100% %s"},
        {"memory", VP_ERR_MEMORY, "out of memory"},
        {"number", VP_ERR_PLUGIN, "not a std::exception"},
        {"dtype", VP_ERR_INPUT, "expected a tensor of uint8, not float32"},
        {"reject", VP_ERR_INPUT, "100% bad"},
        {"iterate", VP_ERR_PLUGIN, "must be read by index"},
    };
    for (const auto &each : cases) {
        EXPECT_EQ(call("cpp.thrower", each.what), each.code) << each.what;
        EXPECT_TRUE(says(each.message)) << err.message;
    }
}

TEST_F(CppLayer, AFailureOfTheTableKeepsItsOwnMessage) {
    EXPECT_LT(call("cpp.thrower", "table"), 0);
    EXPECT_TRUE(says("-1")) << err.message;
}

} // namespace

VPP_PLUGIN(describe);
