#include "folder_test.h"

#include <fcntl.h>
#include <sys/stat.h>

extern "C" {
#include "outfile.h"
}

namespace {
bool has_tmpfile = true;
}

// The linker sends outfile.c's calls here, to stand in for a file system such as NFS.
extern "C" int __wrap_open(const char *path, int flags, mode_t mode) { // NOLINT
    if (!has_tmpfile && (flags & O_TMPFILE) == O_TMPFILE) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return openat(AT_FDCWD, path, flags, mode);
}

namespace {

class Outfile : public FolderTest, public testing::WithParamInterface<bool> {
protected:
    Outfile() {
        has_tmpfile = GetParam();
        file.fd = -1;
    }
    ~Outfile() override { outfile_close(&file); }

    void start(const std::string &name) {
        ASSERT_EQ(outfile_open(&file, at(name).c_str()), 0);
        ASSERT_EQ(outfile_write(&file, "new", 3), 0);
    }

    void finish() {
        ASSERT_EQ(outfile_sync(&file), 0);
        ASSERT_EQ(outfile_publish(&file), 0);
        outfile_close(&file);
    }

    outfile file{};
};

INSTANTIATE_TEST_SUITE_P(WithAndWithoutTmpfile, Outfile, testing::Bool());

TEST_P(Outfile, HasItsNameOnlyWhenPublished) {
    start("a");
    EXPECT_EQ(files().count("a"), 0U);
    finish();
    EXPECT_EQ(files(), Names{"a"});
    EXPECT_EQ(read("a"), "new");
}

TEST_P(Outfile, DiscardingKeepsTheEarlierFileAndLeavesNothingElse) {
    put("a", "old");
    start("a");
    outfile_close(&file);
    EXPECT_EQ(files(), Names{"a"});
    EXPECT_EQ(read("a"), "old");
}

TEST_P(Outfile, ReplacingKeepsTheMode) {
    put("a", "old");
    chmod(at("a").c_str(), 0600);
    start("a");
    finish();
    EXPECT_EQ(files(), Names{"a"});
    EXPECT_EQ(read("a"), "new");
    EXPECT_EQ(std::filesystem::status(at("a")).permissions(), std::filesystem::perms(0600));
}

TEST_P(Outfile, WritesThroughADanglingLink) {
    std::filesystem::create_directory(at("sub"));
    std::filesystem::create_symlink("../target", at("sub/link"));
    start("sub/link");
    finish();
    EXPECT_TRUE(std::filesystem::is_symlink(at("sub/link")));
    EXPECT_EQ(read("target"), "new");
}

TEST_P(Outfile, ReplacesAFileWithTheLongestName) {
    std::string name(NAME_MAX, 'n');
    put(name, "old");
    start(name);
    finish();
    EXPECT_EQ(read(name), "new");
}

TEST_P(Outfile, RefusesWhatCannotBeAFile) {
    std::filesystem::create_symlink("loop", at("loop"));
    EXPECT_EQ(outfile_open(&file, at("loop").c_str()), ELOOP);
    EXPECT_EQ(outfile_open(&file, folder.c_str()), EISDIR);
    EXPECT_EQ(outfile_open(&file, at("").c_str()), EISDIR);
    EXPECT_EQ(outfile_open(&file, at("none/a").c_str()), ENOENT);
    EXPECT_EQ(outfile_open(&file, ""), ENOENT);
    EXPECT_EQ(outfile_open(&file, std::string(PATH_MAX, 'n').c_str()), ENAMETOOLONG);
}

TEST_P(Outfile, AnInheritedDescriptorKeepsItsPosition) {
    put("log", "old");
    int log = openat(AT_FDCWD, at("log").c_str(), O_WRONLY | O_APPEND);
    ASSERT_EQ(outfile_open(&file, ("/dev/fd/" + std::to_string(log)).c_str()), 0);
    ASSERT_EQ(outfile_write(&file, "new", 3), 0);
    finish();
    close(log);
    EXPECT_EQ(read("log"), "oldnew");
}

TEST_P(Outfile, AWaitForAPipeCanBeCancelled) {
    ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
    file.cancelled = [](void *) { return true; };
    EXPECT_EQ(outfile_open(&file, at("pipe").c_str()), ECANCELED);

    int reader = openat(AT_FDCWD, at("pipe").c_str(), O_RDONLY | O_NONBLOCK);
    std::string too_much(4 << 20, 'x');
    ASSERT_EQ(outfile_open(&file, at("pipe").c_str()), 0);
    EXPECT_EQ(outfile_write(&file, too_much.data(), too_much.size()), ECANCELED);
    close(reader);
}

} // namespace
