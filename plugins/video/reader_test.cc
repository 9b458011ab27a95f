// The reader's threads and queue through the host API, where the sanitizers can watch them.
#include <gtest/gtest.h>
#include <vp_abi/host.h>

#include <fstream>
#include <string>
#include <vector>

// FFmpeg is not instrumented, so its atomic reference counts would look like races.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
VP_EXPORT const char *__tsan_default_suppressions() {
    return "called_from_lib:libavutil.so\ncalled_from_lib:libavcodec.so\n";
}

namespace {

constexpr int SIDE = 64;
constexpr int FRAMES = 40;

class Reader : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(vp_runtime_create(&runtime_config, &runtime, &err), VP_OK) << err.message;
        ASSERT_EQ(vp_plugin_load(runtime, VIDEO_PLUGIN, nullptr, &err), VP_OK) << err.message;
    }

    void TearDown() override {
        vp_pipeline_destroy(pipeline);
        vp_memory_stats memory{sizeof memory};
        vp_memory_collect(runtime, VP_COLLECT_WAIT);
        EXPECT_EQ(vp_memory_get_stats(runtime, VP_CPU, &memory, nullptr), VP_OK);
        EXPECT_EQ(memory.items, 0);
        vp_runtime_destroy(runtime);
        for (const std::string &path : files)
            std::remove(path.c_str());
    }

    // Every sample of frame n is n.
    std::string write_video(size_t bytes_missing = 0) {
        std::string data = "YUV4MPEG2 W64 H64 F25:1 Cmono\n";
        for (int n = 0; n < FRAMES; n++)
            data += "FRAME\n" + std::string(size_t{SIDE} * SIDE, char(n));
        files.push_back(testing::TempDir() + "reader_" + std::to_string(getpid()) + "_" +
                        std::to_string(files.size()) + ".y4m");
        std::ofstream(files.back(), std::ios::binary)
            << data.substr(0, data.size() - bytes_missing);
        return files.back();
    }

    void start(const std::vector<std::string> &arguments, int threads, int batch_size) {
        std::vector<const char *> words{"video.read"};
        for (const std::string &argument : arguments)
            words.push_back(argument.c_str());
        vp_graph *graph;
        vp_link link = VP_NO_LINK;
        vp_pipeline_config config{sizeof config, 0, "cpu", threads, batch_size};
        vp_pipeline_destroy(pipeline);
        pipeline = nullptr;
        ASSERT_EQ(vp_graph_create(runtime, &graph, &err), VP_OK);
        ASSERT_EQ(vp_graph_parse(graph, words.data(), int(words.size()), &link, &err), VP_OK);
        ASSERT_EQ(vp_graph_output(graph, "frames", link, &err), VP_OK);
        ASSERT_EQ(vp_pipeline_create(graph, &config, &pipeline, &err), VP_OK) << err.message;
        vp_graph_destroy(graph);
    }

    // The indices of the frames in some batches, each checked against its pixels.
    std::vector<int> pull(int batches = INT32_MAX) {
        std::vector<int> indices;
        vp_batch *batch;
        while (batches-- > 0 &&
               (status = vp_pipeline_pull(pipeline, 60000, VP_NO_STREAM, &batch, &err)) == VP_OK) {
            for (int row = 0; row < vp_batch_rows(batch); row++) {
                vp_item *item = vp_batch_items(batch, 0)[row];
                indices.push_back(int(vp_item_prop(item, "index")->i));
                EXPECT_EQ(vp_item_take(item, VP_READ, VP_NO_STREAM, &err), VP_OK);
                EXPECT_EQ(*static_cast<uint8_t *>(vp_item_view(item)->planes[0]), indices.back());
            }
            vp_batch_release(batch);
        }
        return indices;
    }

    static std::vector<int> counting(const std::vector<int> &lengths) {
        std::vector<int> indices;
        for (int length : lengths)
            for (int n = 0; n < length; n++)
                indices.push_back(n);
        return indices;
    }

    // So small that decoders wait for room after two frames.
    vp_runtime_config runtime_config{sizeof runtime_config, 0, int64_t{16} * SIDE *SIDE};
    vp_runtime *runtime = nullptr;
    vp_pipeline *pipeline = nullptr;
    vp_status status = VP_OK;
    vp_error err{};
    std::vector<std::string> files;
};

TEST_F(Reader, KeepsOrderAtAnyThreadCountAndBatchSize) {
    const std::vector<std::string> paths(5, write_video());
    for (int threads : {1, 2, 9}) {
        for (int batch_size : {1, 7, 500}) {
            start(paths, threads, batch_size);
            EXPECT_EQ(pull(), counting(std::vector<int>(5, FRAMES)));
            EXPECT_EQ(status, VP_END) << err.message;
        }
    }
}

TEST_F(Reader, CanBeDestroyedAtAnyMoment) {
    std::vector<std::string> arguments(20, write_video());
    arguments.insert(arguments.end(), {"clip=8", "count=30"});
    for (int batches = 0; batches < 30; batches++) {
        start(arguments, 4, 3);
        EXPECT_EQ(pull(batches).size(), 3U * batches);
    }
}

TEST_F(Reader, GivesTheFramesBeforeAnError) {
    start({write_video(), write_video(1), write_video()}, 4, 32);
    EXPECT_EQ(pull(), counting({FRAMES, FRAMES - 1}));
    EXPECT_EQ(status, VP_ERR_INPUT);
}

TEST_F(Reader, ReportsASkippedFileToTheHost) {
    const std::string bad = write_video(1);
    start({bad, write_video(), "on_error=skip"}, 4, 32);
    EXPECT_EQ(pull(), counting({FRAMES - 1, FRAMES}));
    vp_item *report = vp_pipeline_next_failure(pipeline);
    ASSERT_NE(report, nullptr);
    EXPECT_EQ(vp_item_prop(report, "path")->s, bad);
    vp_item_release(report);
    EXPECT_EQ(vp_pipeline_next_failure(pipeline), nullptr);
}

} // namespace
