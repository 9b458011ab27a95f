// "vp.files/1": who may replace what.
#include "bed.h"
#include "folder.h"

namespace {

const vp_ext_files *table() {
    return static_cast<const vp_ext_files *>(vp->extension(VP_EXT_FILES));
}

class Files : public Bed, public Folder {
protected:
    Files() {
        put("in", "old");
        std::filesystem::create_symlink("in", at("soft"));
        std::filesystem::create_hard_link(at("in"), at("hard"));
        std::filesystem::create_directory_symlink(".", at("here"));

        define("reader", 1, 1, 0, [this](vp_call *call, const vp_args *) {
            VP_TRY(table()->reads(call, at(reads).c_str()));
            return put_number(call, 0, 0);
        });
        // It leaves its files for the runtime to close.
        define("writer", 1, 1, 0, [this](vp_call *call, const vp_args *) {
            VP_TRY(table()->create(call, at(writes).c_str(), 0, &file));
            VP_TRY(table()->write(call, file, "new", 3));
            VP_TRY(commits_at_once ? table()->commit(call, file) : VP_OK);
            return put_number(call, 0, 0);
        }).commit = [this](vp_call *call, const vp_args *) {
            return commits_at_once ? VP_OK : table()->commit(call, file);
        };
    }

    // Leaves the pipeline alive.
    vp_status run(const std::vector<const char *> &chain) {
        stop();
        new_graph();
        vp_link link = input("x");
        for (const char *name : chain)
            link = add(name, {link});
        start({link});
        feed("x", {1});
        vp_pipeline_end(pipe, nullptr, &err);
        drain();
        return ended;
    }

    vp_status create_for_host(const char *name) {
        vp_file *created = nullptr;
        vp_status status = vp_file_create(at(name).c_str(), nullptr, &created, &err);
        vp_file_close(created);
        return status;
    }

    std::string reads = "in", writes = "out";
    bool commits_at_once = false;
    vp_file *file = nullptr;
};

TEST_F(Files, NoWriterReplacesAnInputInEitherOrderByAnyPath) {
    for (const char *input : {"in", "soft", "here/./hard"}) {
        for (const char *output : {"in", "here/soft", "hard"}) {
            reads = input;
            writes = output;
            EXPECT_FAILS(run({"t.reader", "t.writer"}), VP_ERR_USAGE, "both an input and");
            EXPECT_FAILS(run({"t.writer", "t.reader"}), VP_ERR_USAGE, "both an input and");
        }
    }
    EXPECT_EQ(read("in") + read("hard"), "oldold");
}

TEST_F(Files, AHostSparesInputsWhileTheirOperatorLives) {
    ASSERT_EQ(run({"t.reader"}), VP_END);
    EXPECT_FAILS(create_for_host("soft"), VP_ERR_USAGE, "both an input and");
    EXPECT_FAILS(vp_trace_start(at("in").c_str(), &err), VP_ERR_USAGE, "both an input and");
    stop();
    EXPECT_OK(create_for_host("soft"));
}

TEST_F(Files, AHostsFileThatMetAnInputIsNeverCommitted) {
    ASSERT_OK(vp_trace_start(at("soft").c_str(), &err));
    EXPECT_FAILS(run({"t.reader"}), VP_ERR_USAGE, "both an input and");
    stop();
    EXPECT_FAILS(vp_trace_stop(&err), VP_ERR_USAGE, "both an input and");
    EXPECT_EQ(read("in"), "old");
}

TEST_F(Files, AnInputThatAppearsLateIsSparedToo) {
    vp_file *late;
    ASSERT_OK(vp_file_create(at("late").c_str(), nullptr, &late, &err));
    put(reads = "late", "old");
    run({"t.reader"});
    EXPECT_FAILS(vp_file_commit(late, &err), VP_ERR_USAGE, "both an input and");
    vp_file_close(late);
    EXPECT_EQ(read("late"), "old");
}

TEST_F(Files, WhatOthersHaveReadMayBeReplaced) {
    vp_item *in = number(1);
    vp_item *out = nullptr;
    ASSERT_OK(vp_op_call(op("t.reader"), 1, &in, &out, VP_NO_STREAM, &err));
    keep(out);
    writes = "in";
    EXPECT_EQ(run({"t.writer"}), VP_END) << err.message;
    EXPECT_EQ(read("in"), "new");
}

TEST_F(Files, APathIsOneWritersUntilTheEpochEnds) {
    EXPECT_FAILS(run({"t.writer", "t.writer"}), VP_ERR_USAGE, "two writers");
    EXPECT_FAILS(create_for_host("out"), VP_ERR_USAGE, "close the earlier pipeline");
    stop();
    EXPECT_EQ(files().count("out"), 0U);

    commits_at_once = true;
    EXPECT_FAILS(run({"t.writer", "t.writer"}), VP_ERR_USAGE, "two writers");
    EXPECT_EQ(run({"t.writer"}), VP_END) << err.message;
    EXPECT_OK(create_for_host("out"));
}

} // namespace
