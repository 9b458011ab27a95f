// The host's files. operator/files_test.cc has what concerns operators.
#include "folder.h"

#include <vp_abi/file.h>

#include <climits>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace {
bool has_tmpfile = true;
}

// The linker sends output.c's calls here, to stand in for a file system such as NFS.
extern "C" int __wrap_open(const char *path, int flags, mode_t mode) { // NOLINT
    if (!has_tmpfile && (flags & O_TMPFILE) == O_TMPFILE) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}

namespace {

class File : public testing::TestWithParam<bool>, public Folder {
protected:
    File() { has_tmpfile = GetParam(); }
    ~File() override { vp_file_close(file); }

    vp_status create(const std::string &path) {
        return vp_file_create(path.c_str(), &config, &file, &err);
    }

    void start(const std::string &path) {
        ASSERT_EQ(create(path), VP_OK) << err.message;
        ASSERT_EQ(vp_file_write(file, "new", 3, &err), VP_OK);
    }

    void discard() {
        vp_file_close(file);
        file = nullptr;
    }

    void finish() {
        ASSERT_EQ(vp_file_commit(file, &err), VP_OK) << err.message;
        discard();
    }

    bool says(const char *words) const { return strstr(err.message, words); }

    vp_file_config config{sizeof config};
    vp_file *file = nullptr;
    vp_error err{};
};

INSTANTIATE_TEST_SUITE_P(WithAndWithoutTmpfile, File, testing::Bool());

TEST_P(File, HasItsNameOnlyWhenCommitted) {
    start(at("a"));
    EXPECT_EQ(files().count("a"), 0U);
    ASSERT_EQ(vp_file_commit(file, &err), VP_OK);
    EXPECT_EQ(vp_file_commit(file, &err), VP_ERR_USAGE);
    discard();
    EXPECT_EQ(files(), Names{"a"});
    EXPECT_EQ(read("a"), "new");
}

TEST_P(File, DiscardingKeepsTheEarlierFileAndLeavesNothingElse) {
    put("a", "old");
    start(at("a"));
    discard();
    EXPECT_EQ(files(), Names{"a"});
    EXPECT_EQ(read("a"), "old");
}

TEST_P(File, IsNeverNamedAfterAFailedWrite) {
    start(at("a"));
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{4, usual.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    vp_status status = vp_file_write(file, "more", 4, nullptr);
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_EQ(status, VP_ERR_IO);
    EXPECT_EQ(vp_file_commit(file, &err), VP_ERR_IO);
    EXPECT_TRUE(says("File too large")) << err.message;
    discard();
    EXPECT_EQ(files(), Names{});
}

TEST_P(File, ReplacingKeepsTheMode) {
    put("a", "old");
    chmod(at("a").c_str(), 0600);
    start(at("a"));
    finish();
    EXPECT_EQ(files(), Names{"a"});
    EXPECT_EQ(read("a"), "new");
    EXPECT_EQ(std::filesystem::status(at("a")).permissions(), std::filesystem::perms(0600));
}

TEST_P(File, WritesThroughADanglingLink) {
    std::filesystem::create_directory(at("sub"));
    std::filesystem::create_symlink("../target", at("sub/link"));
    start(at("sub/link"));
    finish();
    EXPECT_TRUE(std::filesystem::is_symlink(at("sub/link")));
    EXPECT_EQ(read("target"), "new");
}

TEST_P(File, ReplacesAFileWithTheLongestName) {
    std::string name(NAME_MAX, 'n');
    put(name, "old");
    start(at(name));
    finish();
    EXPECT_EQ(read(name), "new");
}

TEST_P(File, RefusesWhatCannotBeAFile) {
    std::filesystem::create_symlink("loop", at("loop"));
    const std::pair<std::string, const char *> cases[] = {
        {at("loop"), "symbolic links"}, {folder, "Is a directory"},
        {at(""), "Is a directory"},     {at("none/a"), "its folder does not exist"},
        {"", "the path is empty"},      {std::string(PATH_MAX - 100, 'n'), "too long"}};
    for (const auto &[path, words] : cases) {
        EXPECT_NE(create(path), VP_OK);
        EXPECT_TRUE(says(words)) << err.message;
    }
    config.flags = 2;
    EXPECT_EQ(create(at("a")), VP_ERR_USAGE);
}

TEST_P(File, TwoCannotShareAPathUnlessItIsLikeDevNull) {
    vp_file *second = nullptr;
    start(at("a"));
    EXPECT_EQ(vp_file_create(at("./a").c_str(), nullptr, &second, &err), VP_ERR_USAGE);
    EXPECT_TRUE(says("two writers")) << err.message;
    finish();
    EXPECT_EQ(files(), Names{"a"});
    start("/dev/null");
    EXPECT_EQ(vp_file_create("/dev/null", nullptr, &second, &err), VP_OK);
    vp_file_close(second);
}

TEST_P(File, AForkedChildLeavesItAlone) {
    start(at("a"));
    pid_t child = fork();
    if (child == 0) {
        bool is_refused = vp_file_commit(file, &err) == VP_ERR_USAGE;
        discard();
        bool has_own = create(at("a")) == VP_OK;
        discard();
        _exit(is_refused && has_own ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
    finish();
    EXPECT_EQ(read("a"), "new");
}

TEST_P(File, AnInheritedDescriptorKeepsItsPosition) {
    put("log", "old");
    int log = openat(AT_FDCWD, at("log").c_str(), O_WRONLY | O_APPEND);
    start("/dev/fd/" + std::to_string(log));
    EXPECT_EQ(vp_file_descriptor(file), -1);
    EXPECT_EQ(read("log"), "oldnew");
    finish();

    config.flags = VP_FILE_SEEKS;
    start("/dev/fd/" + std::to_string(log));
    EXPECT_EQ(pwrite(vp_file_descriptor(file), "f", 1, 0), 1);
    EXPECT_EQ(read("log"), "oldnew");
    finish();
    close(log);
    EXPECT_EQ(read("log"), "oldnewfew");
}

TEST_P(File, APipeWhoseReaderHasGoneIsAnErrorAndNoSignal) {
    ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
    int reader = openat(AT_FDCWD, at("pipe").c_str(), O_RDONLY | O_NONBLOCK);
    ASSERT_EQ(create(at("pipe")), VP_OK);
    close(reader);
    EXPECT_EQ(vp_file_write(file, "x", 1, &err), VP_ERR_IO);
}

TEST_P(File, StaysPrivateIfTheEarlierFileWasMadeSoMeanwhile) {
    start(at("a"));
    put("a", "old");
    chmod(at("a").c_str(), 0600);
    finish();
    EXPECT_EQ(std::filesystem::status(at("a")).permissions(), std::filesystem::perms(0600));
}

TEST_P(File, AWaitForAPipeCanBeInterrupted) {
    ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
    config.interrupted = [](void *) { return 1; };
    EXPECT_EQ(create(at("pipe")), VP_ERR_CANCELLED);

    int reader = openat(AT_FDCWD, at("pipe").c_str(), O_RDONLY | O_NONBLOCK);
    std::string too_much(4 << 20, 'x');
    ASSERT_EQ(create(at("pipe")), VP_OK);
    EXPECT_EQ(vp_file_write(file, too_much.data(), too_much.size(), &err), VP_ERR_CANCELLED);
    close(reader);
}

} // namespace
