// A base for a fixture, which gives each test an empty folder.
#ifndef VP_TESTING_FOLDER_H
#define VP_TESTING_FOLDER_H

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

using Names = std::set<std::string>;

class Folder {
protected:
    Folder() : folder(testing::TempDir() + "vp-test-XXXXXX") {
        EXPECT_TRUE(mkdtemp(folder.data()));
    }
    ~Folder() { std::filesystem::remove_all(folder); }

    std::string at(const std::string &name) const { return folder + "/" + name; }

    void put(const std::string &name, const std::string &content) const {
        std::ofstream(at(name)) << content;
    }

    std::string read(const std::string &name) const {
        std::ostringstream content;
        content << std::ifstream(at(name)).rdbuf();
        return content.str();
    }

    Names files() const {
        Names names;
        for (const auto &entry : std::filesystem::recursive_directory_iterator(folder))
            if (!entry.is_directory())
                names.insert(entry.path().lexically_relative(folder));
        return names;
    }

    std::string folder;
};

#endif
