#include "bed.h"

namespace {

// What `t.read` was given, spelled out.
class Parse : public Bed {
protected:
    std::string seen;

    void SetUp() override {
        Operator &read = define("read", 0, 1, VP_OP_EMITS_ANY, [&](vp_call *, const vp_args *args) {
            const vp_value *const *attrs = args->attrs;
            for (int64_t i = 0; i < attrs[0]->count; i++)
                seen +=
                    std::string("<") + static_cast<const char *const *>(attrs[0]->list)[i] + ">";
            if (attrs[1]->type != VP_UNSET)
                seen += " fps=" + std::to_string(attrs[1]->f);
            for (int64_t i = 0; i < attrs[2]->count; i++)
                seen += " " + std::to_string(static_cast<const int64_t *>(attrs[2]->list)[i]);
            seen += std::string(" ") + attrs[3]->s + std::to_string(attrs[3]->i);
            return VP_OK;
        });
        read.attr("path", VP_STRING | VP_LIST).flags = VP_ATTR_REQUIRED;
        read.attr("fps", VP_FLOAT).max = 1000;
        read.attr("size", VP_INT | VP_LIST).max_count = 2;
        read.attr("mode", VP_STRING, "fail").choices = "fail,skip";
        read.attr("pin", VP_INT).flags = VP_ATTR_SECRET;
        define_map("write", [](int64_t x) { return x; }).attr("path", VP_STRING);
    }

    vp_status run(const std::vector<const char *> &words) {
        stop();
        seen.clear();
        vp_link link = VP_NO_LINK;
        VP_TRY(vp_graph_parse(graph(), words.data(), words.size(), &link, &err));
        start({link});
        drain();
        return VP_OK;
    }
};

TEST_F(Parse, NamedWordsAreAttributesAndTheRestGoWholeToTheFirst) {
    ASSERT_OK(run({"t.read", "a,b.mp4", "fps=30000/1001", "dir/x=y.mp4", "size=2,3", "mode=skip",
                   "!", "t.write", "lr=0.1.npy"}));
    EXPECT_EQ(seen, "<a,b.mp4><dir/x=y.mp4> fps=29.970030 2 3 skip1");
    ASSERT_OK(run({"t.read", "path=a,b"}));
    EXPECT_EQ(seen, "<a><b> fail0");
    ASSERT_OK(run({"t.read", "--", "fps=1", "--", "!", "t.write", "path=x"}));
    EXPECT_EQ(seen, "<fps=1><--> fail0");
}

TEST_F(Parse, SlipsAreNamedWithTheirRemedy) {
    const std::pair<std::vector<const char *>, const char *> slips[] = {
        {{"t.raed", "a"}, "there is no operator 't.raed'; did you mean 't.read'?"},
        {{"t.read", "a", "fsp=1"}, "t.read: there is no attribute 'fsp'; did you mean 'fps'?"},
        {{"t.read", "a", "quality=1"}, "choose from path, fps, size, mode, pin"},
        {{"t.read"}, "the attribute 'path' is required"},
        {{"t.read", "a", "fps=-1"}, "'fps' must be from 0 to 1000, not '-1'"},
        {{"t.read", "a", "fps=1x"}, "'fps' must be a number, not '1x'"},
        {{"t.read", "a", "fps=nan"}, "'fps' must be a number"},
        {{"t.read", "a", "fps=1/0"}, "'fps' must be a number"},
        {{"t.read", "a", "fps=1", "fps=2"}, "'fps' is given twice"},
        {{"t.read", "a", "size=1,2,3"}, "'size' takes at most 2 values, not 3"},
        {{"t.read", "a", "size=1.5"}, "must be a list of whole numbers, not '1.5'"},
        {{"t.read", "a", "size=99999999999999999999"}, "must be a list of whole numbers"},
        {{"t.read", "a", "mode=go"}, "'mode' must be one of fail, skip, not 'go'"},
        {{"t.read", "a", "!"}, "an operator is missing"},
        {{"t.write", "a"}, "put a source"},
        {{"t.read", "a", "!", "t.read", "b"}, "t.read is a source"},
        {{"t.read", "a", "!", "t.write", "b", "c"}, "the word 'c' is one too many"},
    };
    for (const auto &[words, message] : slips)
        EXPECT_FAILS(run(words), VP_ERR_USAGE, message);
}

TEST_F(Parse, ASecretIsNotEchoed) {
    EXPECT_FAILS(run({"t.read", "a", "pin=hunter2"}), VP_ERR_USAGE, "'pin' must be a whole number");
    EXPECT_EQ(std::string(err.message).find("hunter2"), std::string::npos);
}

} // namespace
