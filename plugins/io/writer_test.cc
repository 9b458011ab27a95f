// The writers, fed through the host API.
#include "folder.h"

#include <gmock/gmock.h>
#include <vp_abi/host.h>

#include <cmath>
#include <future>
#include <sys/stat.h>
#include <vector>

namespace {

using testing::EndsWith;
using testing::HasSubstr;

class Writer : public testing::Test, public Folder {
protected:
    Writer() { EXPECT_EQ(vp_runtime_create(nullptr, &runtime, &err), VP_OK); }
    ~Writer() override {
        stop();
        vp_runtime_destroy(runtime);
    }

    vp_status start(const std::vector<std::string> &chain) {
        std::vector<const char *> words;
        words.reserve(chain.size());
        for (const std::string &word : chain)
            words.push_back(word.c_str());
        vp_link link;
        vp_pipeline_config config{sizeof config, 0, "cpu", 2};
        VP_TRY(vp_graph_create(runtime, &graph, &err));
        VP_TRY(vp_graph_input(graph, "x", &link, &err));
        VP_TRY(vp_graph_parse(graph, words.data(), words.size(), &link, &err));
        VP_TRY(vp_graph_output(graph, "y", link, &err));
        return vp_pipeline_create(graph, &config, &pipeline, &err);
    }

    void stop() {
        vp_pipeline_destroy(pipeline);
        vp_graph_destroy(graph);
        pipeline = nullptr;
        graph = nullptr;
    }

    void feed(std::string bytes, const std::vector<vp_value> &props = {}) {
        vp_view view = vp_bytes_view(bytes.size());
        view.data = bytes.data();
        vp_item *item;
        ASSERT_EQ(vp_item_wrap(runtime, &view, nullptr, nullptr, VP_NO_STREAM, &item, &err), VP_OK);
        for (const vp_value &prop : props)
            EXPECT_EQ(vp_item_set_prop(item, &prop, &err), VP_OK);
        vp_pipeline_feed(pipeline, "x", &item, 1, 0, VP_FOREVER, VP_NO_STREAM, &err);
        vp_item_release(item);
    }

    vp_status pull() {
        vp_batch *batch = nullptr;
        vp_status status = vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, &batch, &err);
        vp_batch_release(batch);
        return status;
    }

    vp_status end_epoch() {
        vp_pipeline_end(pipeline, nullptr, &err);
        vp_status status;
        while ((status = pull()) == VP_OK)
            continue;
        return status;
    }

    vp_runtime *runtime = nullptr;
    vp_graph *graph = nullptr;
    vp_pipeline *pipeline = nullptr;
    vp_error err{};
};

TEST_F(Writer, LaterEpochsAreAddedOnlyWhenTheyEnd) {
    ASSERT_EQ(start({"io.write_raw", at("raw"), "!", "io.write_npy", at("npy")}), VP_OK);
    ASSERT_EQ(end_epoch(), VP_END);
    EXPECT_THAT(read("npy"), HasSubstr("'shape': (0, )"));
    feed("ab");
    ASSERT_EQ(end_epoch(), VP_END);
    ASSERT_EQ(end_epoch(), VP_END);
    feed("cd");
    feed("ef");
    ASSERT_EQ(end_epoch(), VP_END);
    feed("gh");
    ASSERT_EQ(pull(), VP_OK);
    stop();
    EXPECT_EQ(files(), (Names{"npy", "raw"}));
    EXPECT_EQ(read("raw"), "abcdef");
    EXPECT_THAT(read("npy"), HasSubstr("'shape': (3, 2)"));
    EXPECT_THAT(read("npy"), EndsWith("\nabcdef"));
}

TEST_F(Writer, AFileThatWasMovedAwayIsLeftAlone) {
    ASSERT_EQ(start({"io.write_table", at("t")}), VP_OK);
    feed("", {vp_int("a", 1)});
    ASSERT_EQ(end_epoch(), VP_END);
    std::filesystem::rename(at("t"), at("first"));
    feed("", {vp_int("b", 2)});
    ASSERT_EQ(end_epoch(), VP_END);
    EXPECT_EQ(read("first"), "a\n1\n");
    EXPECT_EQ(read("t"), "b\n2\n");
}

TEST_F(Writer, PropertiesMayAppearLateOrBeMissing) {
    ASSERT_EQ(start({"io.write_table", at("t")}), VP_OK);
    feed("");
    feed("", {vp_string("a", "x,\n\"y\"")});
    feed("", {vp_int("b", 2), vp_string("a", "z")});
    ASSERT_EQ(end_epoch(), VP_END);
    EXPECT_EQ(read("t"), "a,b\n\"\",\n\"x,\n\"\"y\"\"\",\nz,2\n");
    feed("", {vp_bool("c", true)});
    ASSERT_EQ(end_epoch(), VP_END);
    feed("", {vp_int("b", 3)});
    ASSERT_EQ(end_epoch(), VP_END);
    EXPECT_EQ(read("t"), "a,b,c\n\"\",,\n\"x,\n\"\"y\"\"\",,\nz,2,\n,,true\n,3,\n");
}

TEST_F(Writer, CellsKeepTheirValuesAndTextStaysText) {
    const double numbers[] = {0.1, 1.0 / 3, -2, 1e300, -INFINITY};
    const char *const texts[] = {"a\"b", "c,d"};
    ASSERT_EQ(start({"io.write_table", at("t")}), VP_OK);
    for (const char *text : {"=1+1", " @x", "-a.mp4", "'q", "a=b", ""})
        feed("", {vp_string("v", text)});
    feed("", {vp_int("v", INT64_MIN)});
    feed("", {vp_float("v", NAN)});
    feed("", {vp_list("v", VP_FLOAT, numbers, 5)});
    feed("", {vp_list("v", VP_STRING, texts, 2)});
    ASSERT_EQ(end_epoch(), VP_END);
    EXPECT_EQ(read("t"), R"(v
'=1+1
' @x
'-a.mp4
''q
a=b
""
-9223372036854775808
nan
"[0.1,0.3333333333333333,-2.0,1e+300,-Infinity]"
"[""a\u0022b"",""c,d""]"
)");
}

TEST_F(Writer, AFailedEpochCommitsNoFile) {
    put("npy", "earlier");
    ASSERT_EQ(start({"io.write_table", at("t"), "!", "io.write_npy", at("npy")}), VP_OK);
    feed("ab");
    feed("abc");
    ASSERT_EQ(end_epoch(), VP_ERR_INPUT);
    EXPECT_THAT(err.message, HasSubstr("uint8 of shape (2), so item 1, uint8 of shape (3)"));
    stop();
    EXPECT_EQ(files(), Names{"npy"});
    EXPECT_EQ(read("npy"), "earlier");
}

TEST_F(Writer, TwoWritersCannotShareAPath) {
    std::filesystem::create_symlink("a", at("link"));
    EXPECT_EQ(start({"io.write_raw", at("a"), "!", "io.write_table", at("./link")}), VP_ERR_USAGE);
    EXPECT_THAT(err.message, HasSubstr("two writers"));
    stop();
    ASSERT_EQ(start({"io.write_raw", at("{name}"), "!", "io.write_npy", at("./{name}")}), VP_OK);
    feed("a", {vp_string("path", "x.mp4")});
    EXPECT_EQ(end_epoch(), VP_ERR_USAGE);
    EXPECT_THAT(err.message, HasSubstr("two writers"));
    stop();
    ASSERT_EQ(start({"io.write_table", "/dev/null", "!", "io.write_npy", "/dev/null"}), VP_OK);
    feed("a");
    feed("b", {vp_int("late", 1)});
    EXPECT_EQ(end_epoch(), VP_END);
}

TEST_F(Writer, ANamedPipeWithoutAReaderDoesNotHoldTheHost) {
    ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
    ASSERT_EQ(start({"io.write_npy", at("pipe")}), VP_OK);
    feed("a");
    vp_batch *batch;
    EXPECT_EQ(vp_pipeline_pull(pipeline, 20, VP_NO_STREAM, &batch, &err), VP_ERR_TIMEOUT);
    stop();

    ASSERT_EQ(start({"io.write_npy", at("pipe")}), VP_OK);
    auto piped = std::async(std::launch::async, [&] { return read("pipe"); });
    EXPECT_EQ(end_epoch(), VP_END);
    EXPECT_THAT(piped.get(), HasSubstr("'shape': (0, )"));
}

TEST_F(Writer, PartsAreBoundedAndReplaceAnEarlierSeries) {
    for (const char *name : {"00001", "00002", "00003", "00004"})
        put(name, "earlier");
    ASSERT_EQ(start({"io.write_raw", at("{part}"), "rows=2"}), VP_OK);
    for (const char *bytes : {"a", "b", "c", "d", "e"})
        feed(bytes);
    ASSERT_EQ(end_epoch(), VP_END);
    EXPECT_EQ(files(), (Names{"00000", "00001", "00002"}));
    EXPECT_EQ(read("00000") + "|" + read("00001") + "|" + read("00002"), "ab|cd|e");
}

TEST_F(Writer, AFedFileIsNeitherReplacedNorRemovedAsASurplusPart) {
    put("00001", "video");
    for (const char *output : {"00001", "{part}"}) {
        ASSERT_EQ(start({"io.write_raw", at(output)}), VP_OK);
        feed("a", {vp_string("path", at("00001").c_str())});
        EXPECT_EQ(end_epoch(), VP_ERR_USAGE);
        EXPECT_THAT(err.message, HasSubstr("both an input and an output"));
        stop();
        EXPECT_EQ(read("00001"), "video");
    }
}

TEST_F(Writer, AnInputsNameStaysInsideTheFolder) {
    ASSERT_EQ(start({"io.write_raw", at("p/{path}.y"), "!", "io.write_raw", at("n/{name}")}),
              VP_OK);
    for (const char *path : {"../../a.mp4", "/v//./b.c.mp4", "...mp4", ".hidden"})
        feed("x", {vp_string("path", path)});
    ASSERT_EQ(end_epoch(), VP_END);
    EXPECT_EQ(files(), (Names{"p/__/__/a.mp4.y", "p/v/b.c.mp4.y", "p/...mp4.y", "p/.hidden.y",
                              "n/a", "n/b.c", "n/__", "n/.hidden"}));
}

TEST_F(Writer, ABraceIsPartOfAPlaceholderOrDoubled) {
    const char *const slips[][2] = {{"{stem}.npy", "'{stem}'"},
                                    {"{name}-{part:03}", "'{part:03}'"},
                                    {"{name/x", "'{name'"},
                                    {"name}", "'}'"},
                                    {"{}", "'{}'"}};
    for (const auto &slip : slips) {
        EXPECT_EQ(start({"io.write_raw", at(slip[0])}), VP_ERR_USAGE);
        EXPECT_THAT(err.message,
                    HasSubstr(std::string(slip[1]) + " in the path is no placeholder"));
        stop();
    }
    ASSERT_EQ(start({"io.write_raw", at("{{name}}"), "!", "io.write_raw", at("{{{name}}}")}),
              VP_OK);
    feed("x", {vp_string("path", "{part}.mp4")});
    ASSERT_EQ(end_epoch(), VP_END);
    EXPECT_EQ(files(), (Names{"{name}", "{{part}}"}));
}

TEST_F(Writer, TwoInputsOfOneNameAreRefused) {
    ASSERT_EQ(start({"io.write_raw", at("{name}")}), VP_OK);
    feed("first", {vp_string("path", "a/x.mp4")});
    feed("second", {vp_string("path", "b/x.mp4")});
    ASSERT_EQ(end_epoch(), VP_ERR_USAGE);
    EXPECT_THAT(err.message, HasSubstr("{path}"));
    EXPECT_EQ(read("x"), "first");
}

} // namespace
