// Resuming from a C host, with a source of the host's own.
#include "folder.h"

#include <gmock/gmock.h>
#include <vp_abi/extensions.h>
#include <vp_abi/host.h>

#include <array>

namespace {

constexpr int SEGMENTS = 4;
const vp_api *api;
int64_t first_made;
int64_t bytes_made;
int64_t fails_at;
bool is_later_release; // of the plugin, which has then gained attributes

vp_status emit_byte(vp_call *call, char byte) {
    vp_view like = vp_bytes_view(1);
    const vp_view *out;
    VP_TRY(api->output(call, 0, VP_NO_ROW, &like, &out));
    *static_cast<char *>(out->data) = byte;
    return VP_OK;
}

// Segments "aa", "bb", "cc" and "dd", a byte for each call. The one that fails stops halfway.
vp_status make_letters(vp_call *call, const vp_args *args) {
    auto *resume = static_cast<const vp_ext_resume *>(api->extension(VP_EXT_RESUME));
    first_made = resume->first_segment(args->op);
    int64_t segment = first_made + bytes_made / 2;
    bool is_second = bytes_made++ % 2;
    if (segment >= SEGMENTS)
        return VP_OK;
    if (is_second && segment == fails_at)
        return api->fail(call, VP_ERR_IO, "the network is down");
    VP_TRY(emit_byte(call, 'a' + segment));
    if (is_second)
        VP_TRY(api->end_segment(call));
    return VP_MORE;
}

const vp_plugin *letters_entry(const vp_api *table) {
    static const vp_port port{sizeof port, 0, "letters"};
    static const vp_port *const ports[] = {&port, nullptr};
    static const vp_attr key{sizeof key, VP_STRING, "key",         "", nullptr, nullptr,
                             0,          0,         VP_ATTR_SECRET};
    static const vp_attr font{sizeof font, VP_STRING, "font"};
    static const vp_attr height{sizeof height, VP_INT, "height"};
    static const vp_attr spacing{sizeof spacing, VP_FLOAT | VP_LIST, "spacing", "", "1,0.5"};
    static const vp_attr *const attrs[] = {&key, &font, &height, nullptr};
    static const vp_attr *const later_attrs[] = {&key, &spacing, &height, &font, nullptr};
    static vp_operator plain{
        sizeof plain, VP_OP_EMITS_ANY | VP_OP_SEGMENTS, "plain", "", nullptr, ports, attrs};
    plain.run = make_letters;
    static vp_operator resumable = plain;
    resumable.name = "resumable";
    resumable.flags |= VP_OP_RESUMES;
    resumable.attrs = is_later_release ? later_attrs : attrs;
    static const vp_operator *const operators[] = {&plain, &resumable, nullptr};
    static const vp_plugin plugin{sizeof plugin, VP_ABI_MAJOR, 0, "letters", "1", "", operators};
    api = table;
    return &plugin;
}

class Resume : public testing::Test, public Folder {
protected:
    Resume() {
        fails_at = -1;
        load_release(false);
    }

    void load_release(bool is_later) {
        is_later_release = is_later;
        vp_runtime_destroy(runtime);
        EXPECT_EQ(vp_runtime_create(nullptr, &runtime, &err), VP_OK);
        EXPECT_EQ(vp_plugin_add(runtime, letters_entry, nullptr, &err), VP_OK);
    }
    ~Resume() override { vp_runtime_destroy(runtime); }

    vp_status run(const char *source, const char *key) {
        bytes_made = 0;
        std::string parts = at("{part}\n%");
        std::string progress = at("progress");
        std::array words{source,         key,           "font=serif", "height=9", "!",
                         "io.write_raw", parts.c_str(), "rows=3"};
        vp_pipeline_config config{sizeof config, 0, "cpu"};
        config.progress_file = progress.c_str();
        vp_graph *graph = nullptr;
        vp_pipeline *pipeline = nullptr;
        vp_batch *none;
        vp_link link = VP_NO_LINK;
        EXPECT_EQ(vp_graph_create(runtime, &graph, &err), VP_OK);
        EXPECT_EQ(vp_graph_parse(graph, words.data(), words.size(), &link, &err), VP_OK);
        vp_status status = vp_pipeline_create(graph, &config, &pipeline, &err);
        if (status == VP_OK)
            status = vp_pipeline_pull(pipeline, VP_FOREVER, VP_NO_STREAM, &none, &err);
        vp_pipeline_destroy(pipeline);
        vp_graph_destroy(graph);
        return status;
    }

    vp_runtime *runtime = nullptr;
    vp_error err{};
};

TEST_F(Resume, GoesOnFromTheMiddleOfASegmentWithAnotherSecret) {
    fails_at = 2;
    ASSERT_EQ(run("letters.resumable", "key=hunter2"), VP_ERR_IO);
    EXPECT_EQ(files(), (Names{"progress", "00000\n%"}));
    EXPECT_THAT(read("progress"), testing::Not(testing::HasSubstr("hunter2")));

    fails_at = -1;
    ASSERT_EQ(run("letters.resumable", "key=renewed"), VP_END) << err.message;
    EXPECT_EQ(first_made, 1);
    ASSERT_EQ(run("letters.resumable", "key=renewed"), VP_END) << err.message;
    EXPECT_GE(first_made, SEGMENTS);
    EXPECT_EQ(read("00000\n%") + "|" + read("00001\n%") + "|" + read("00002\n%"), "aab|bcc|dd");
}

TEST_F(Resume, SurvivesAReleaseThatAddsAndReordersAttributes) {
    fails_at = 2;
    ASSERT_EQ(run("letters.resumable", "key=k"), VP_ERR_IO);
    fails_at = -1;
    load_release(true);
    ASSERT_EQ(run("letters.resumable", "spacing=1,0.6"), VP_ERR_USAGE);
    EXPECT_THAT(err.message, testing::HasSubstr("the pipeline has changed"));
    ASSERT_EQ(run("letters.resumable", "spacing=1,1/2"), VP_END) << err.message;
    EXPECT_EQ(first_made, 1);
}

TEST_F(Resume, RefusesASourceThatCannot) {
    ASSERT_EQ(run("letters.plain", "key=k"), VP_ERR_USAGE);
    EXPECT_THAT(err.message, testing::HasSubstr("letters.plain cannot be resumed"));
    EXPECT_EQ(files(), Names{});
}

TEST_F(Resume, RefusesADamagedLineAndALaterFormat) {
    ASSERT_EQ(run("letters.resumable", "key=k"), VP_END);
    put("progress", read("progress") + "7 0 no such operator\n");
    ASSERT_EQ(run("letters.resumable", "key=k"), VP_ERR_INPUT);
    EXPECT_THAT(err.message, testing::HasSubstr("line 5"));
    put("progress", "vp progress 2 0\n");
    ASSERT_EQ(run("letters.resumable", "key=k"), VP_ERR_INPUT);
    EXPECT_THAT(err.message, testing::HasSubstr("later version"));
}

} // namespace
