#include "bed.h"

#include <chrono>
#include <cmath>
#include <cstdio>
#include <jansson.h>
#include <thread>

namespace {

const char format_1[] = R"({
  "vp_pipeline": 1,
  "nodes": [
    {"id": "counted", "operator": "t.count"},
    {"id": "fed", "input": "x"},
    {"id": "both", "operator": "t.pair", "inputs": ["counted", "fed"],
     "attributes": {
       "gain": 10,
       "sizes": [1, 2],
       "note": "d\u00e9j\u00e0 \"vu\"",
       "token": {"environment": "VP_SECRET_PAIR_3_TOKEN"}}}
  ],
  "outputs": [{"name": "scaled", "link": "both.b"}, {"name": "plain", "link": "counted"}]
})";

class Inspect : public Bed {
protected:
    std::string seen;
    vp_graph *loaded = nullptr;

    void SetUp() override {
        setenv("VP_SECRET_PAIR_3_TOKEN", "hunter2", 1);
        define_counter("count", {2});
        define_map("quick", [](int64_t x) { return x; });
        define_map("slow", [](int64_t x) {
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
            return x;
        });
        Operator &pair = define("pair", 2, 2, 0, [&](vp_call *call, const vp_args *args) {
            seen = std::string(args->attrs[2]->s) + args->attrs[3]->s +
                   std::to_string(args->attrs[4]->f);
            for (int32_t row = 0; row < args->rows; row++) {
                VP_TRY(put_number(call, row, -1, 0));
                VP_TRY(put_number(
                    call, row, std::lround(args->attrs[0]->f) * number_in(vp->input(call, 1, row)),
                    1));
            }
            return VP_OK;
        });
        pair.attr("gain", VP_FLOAT, "1").max = 100;
        pair.attr("sizes", VP_INT | VP_LIST);
        pair.attr("note", VP_STRING);
        pair.attr("token", VP_STRING).flags = VP_ATTR_SECRET;
        pair.attr("limit", VP_FLOAT, "inf");
        pair.attr("user", VP_STRING, "anonymous").flags = VP_ATTR_SECRET;
    }

    void TearDown() override {
        vp_graph_destroy(loaded);
        Bed::TearDown();
    }

    vp_status load(const std::string &text) {
        vp_graph_destroy(loaded);
        loaded = nullptr;
        return vp_graph_load(runtime(), text.data(), int64_t(text.size()), &loaded, &err);
    }

    void expect_to_run(const std::string &text) {
        ASSERT_OK(load(text));
        ASSERT_OK(vp_pipeline_create(loaded, nullptr, &pipe, &err));
        feed("x", {3, 4});
        EXPECT_EQ(pull(), (Numbers{30, 0, 40, 1}));
        EXPECT_EQ(seen, "d\u00e9j\u00e0 \"vu\"hunter2inf");
        stop();
    }
};

std::string replaced(std::string text, const std::string &from, const std::string &to) {
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
        text.replace(at, from.size(), to);
    return text;
}

TEST_F(Inspect, ASavedGraphRunsTheSameAndHoldsNoSecret) {
    expect_to_run(format_1);
    const char *json;
    ASSERT_OK(vp_graph_save(loaded, &json, &err));
    std::string saved = json;
    EXPECT_EQ(saved.find("hunter2"), std::string::npos);
    expect_to_run(saved);
    ASSERT_OK(vp_graph_save(loaded, &json, &err));
    EXPECT_EQ(json, saved);
}

TEST_F(Inspect, FilesFromWindowsEditorsLoad) {
    std::string windows = replaced(format_1, "\n", "\r\n");
    expect_to_run("\xef\xbb\xbf" + windows);
    std::string wide = "\xff\xfe";
    for (char c : windows)
        wide += {c, '\0'};
    expect_to_run(wide);
}

TEST_F(Inspect, ErrorsGiveTheLineAndTheCause) {
    const char *const slips[][3] = {
        {"t.count", "t.cuont", "line 4: there is no operator 't.cuont'; did you mean 't.count'?"},
        {"\"gain\": 10", "\"gain\": 101", "line 8: t.pair: 'gain' must be from 0 to 100"},
        {"\"gain\"", "\"gian\"", "line 8: t.pair: there is no attribute 'gian'; did you mean"},
        {"[1, 2]", "[1, 2.5]", "line 9: t.pair: 'sizes' must be a list of whole numbers"},
        {"[1, 2]", "[1, 2,]", "line 9, column 23: not valid JSON"},
        {"d\\u00e9", "C:\\videos", "write each backslash twice"},
        {"\"fed\"]", "\"food\"]", "line 6: no node before this has the id 'food'"},
        {", \"fed\"]", "]", "line 6: t.pair takes 2 inputs, not 1"},
        {"\"inputs\"", "\"imputs\"",
         "line 6: \"imputs\" is not a key here; did you mean 'inputs'?"},
        {"both.b", "both", "line 13: 'both' names no output"},
        {"\"link\"", "\"lnik\"", "line 13: \"lnik\" is not a key here"},
        {"\"plain\"", "\"scaled\"", "line 13: two outputs are called 'scaled'"},
        {"\"id\": \"fed\"", "\"id\": \"counted\"", "line 5: two nodes have the id 'counted'"},
        {"PAIR_3", "OTHER", "line 11: t.pair: 'token' is secret; put it in the environment"},
        {"VP_SECRET_PAIR_3_TOKEN", "HOME", "must start with VP_SECRET_"},
        {"\"vp_pipeline\": 1", "\"vp_pipeline\": 2", "has format 2, but this vp reads up to 1"},
        {format_1, "[]", "line 1: this is not a saved pipeline"},
        {format_1, "", "empty"},
    };
    for (const auto &slip : slips) {
        EXPECT_LT(load(replaced(format_1, slip[0], slip[1])), VP_OK);
        EXPECT_PRED_FORMAT2(testing::IsSubstring, slip[2], err.message);
    }
    EXPECT_FAILS(load(std::string(100000, '[')), VP_ERR_INPUT, "depth");
}

TEST_F(Inspect, ThePlanShowsChainsAndKeepsNamesAsText) {
    vp_link end = add("t.slow", {add("t.quick", {input("a\"]; b")})});
    ASSERT_OK(vp_graph_output(graph(), "y", end, &err));
    config.threads = 3;
    const char *text;
    ASSERT_OK(vp_graph_plan(graph(), &config, VP_PLAN_TEXT, &text, &err));
    EXPECT_STREQ(text, "device: cpu; none of the operators runs on CUDA\n"
                       "threads: 3, batch size: 32\n"
                       "  1  input a\\\"]; b\n"
                       "  2  t.quick + t.slow on cpu  <- 1\n"
                       "     output y  <- 2\n");
    ASSERT_OK(vp_graph_plan(graph(), &config, VP_PLAN_GRAPHVIZ, &text, &err));
    EXPECT_PRED_FORMAT2(testing::IsSubstring, R"(n1 [label="input a\"]; b", shape=oval];)", text);
}

TEST_F(Inspect, FiguresNameTheBottleneckAndTheTraceHasEveryCall) {
    std::string path = testing::TempDir() + "vp_trace_" + std::to_string(getpid()) + ".json";
    ASSERT_OK(vp_trace_start(path.c_str(), &err));
    config.flags = VP_PIPELINE_STATS;
    config.batch_size = config.threads = 1;
    start({add("t.quick", {add("t.slow", {add("t.count")})})});
    EXPECT_EQ(drain(), count_to(2));
    ASSERT_OK(vp_trace_stop(&err));

    std::string figures;
    vp_operator_stats stats{sizeof stats};
    for (int32_t i = 0; vp_pipeline_get_operator_stats(pipe, i, &stats, &err) == VP_OK; i++)
        figures += stats.name + std::string(stats.is_bottleneck ? "! " : " ") +
                   std::to_string(stats.bytes) + " ";
    EXPECT_EQ(figures, "t.count 16 t.slow! 16 t.quick 16 ");

    json_t *events = json_load_file(path.c_str(), 0, nullptr);
    std::remove(path.c_str());
    int slow_calls = 0;
    int waits = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_t *event = json_array_get(events, i);
        std::string name = json_string_value(json_object_get(event, "name"));
        slow_calls +=
            name == "t.slow" && json_number_value(json_object_get(event, "dur")) >= 100000;
        waits += name == "pull";
    }
    json_decref(events);
    EXPECT_EQ(slow_calls, 2);
    EXPECT_GT(waits, 0);
}

} // namespace
