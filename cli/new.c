// vp new: writes a plugin project from the templates in the SDK.
#include "kit.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLACEHOLDER "@NAME@"
enum { MAX_NAME = 48 };

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about, (void)kind, (void)place;
    return remove(path);
}

void remove_tree(const char *folder) { nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS); }

// Each of the next four returns false with errno set.
static bool join(char path[PATH_MAX], const char *folder, const char *name) {
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool copy_file(const char *from, const char *to, const char *name) {
    FILE *in = fopen(from, "r");
    FILE *out = in ? fopen(to, "wx") : NULL;
    char *line = NULL;
    size_t capacity = 0;
    while (out && getline(&line, &capacity, in) > 0) {
        const char *rest = line;
        for (const char *at; (at = strstr(rest, PLACEHOLDER)); rest = at + strlen(PLACEHOLDER))
            fprintf(out, "%.*s%s", (int)(at - rest), rest, name);
        fputs(rest, out);
    }
    free(line);
    if (in)
        fclose(in);
    return out && !fclose(out);
}

static bool copy_folder(const char *from, const char *to, const char *name) {
    DIR *folder = opendir(from);
    if (!folder)
        return false;
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));) {
        char source[PATH_MAX];
        char target[PATH_MAX];
        struct stat about;
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        if (!join(source, from, entry->d_name) || !join(target, to, entry->d_name) ||
            stat(source, &about))
            ok = false;
        else if (S_ISDIR(about.st_mode))
            ok = !mkdir(target, 0777) && copy_folder(source, target, name);
        else
            ok = copy_file(source, target, name);
    }
    closedir(folder);
    return ok;
}

// Tells CMake where this vp is. A bracket argument keeps any path literal.
static bool write_hint(const char *folder, const char *prefix) {
    char path[PATH_MAX];
    FILE *out = join(path, folder, "local.cmake") ? fopen(path, "wx") : NULL;
    if (!out)
        return false;
    fprintf(out, "list(APPEND CMAKE_PREFIX_PATH [======[%s]======])\n", prefix);
    return !fclose(out);
}

static bool is_a_name(const char *name) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return name[0] >= 'a' && length > 0 && length <= MAX_NAME && !name[length];
}

static bool ships_with_vp(const char *prefix, const char *name) {
    char path[PATH_MAX + 2 * MAX_NAME];
    snprintf(path, sizeof path, "%s/lib/vp/lib%s.so", prefix, name);
    return !access(path, F_OK);
}

static int write_project(const char *folder, const char *name, const char *language) {
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return cli_fail(CLI_FAILED, "cannot find the vp program itself: %s", strerror(errno));
    const char *prefix = dirname(dirname(program));
    if (ships_with_vp(prefix, name))
        return cli_fail(CLI_USAGE, "vp already has a plugin called '%s'; choose another name",
                        name);

    char templates[PATH_MAX];
    char common[PATH_MAX];
    char specific[PATH_MAX];
    if (!join(templates, prefix, "share/vp/templates") || !join(common, templates, "common") ||
        !join(specific, templates, language) || access(common, R_OK))
        return cli_fail(CLI_FAILED, "the templates are missing from %s; install vp whole",
                        templates);

    if (mkdir(folder, 0777))
        return cli_fail(CLI_FAILED, "cannot make the folder '%s': %s", folder,
                        errno == EEXIST ? "it exists; choose another name" : strerror(errno));
    if (copy_folder(common, folder, name) && copy_folder(specific, folder, name) &&
        write_hint(folder, prefix))
        return CLI_OK;
    cli_say("cannot write the project '%s': %s", folder, strerror(errno));
    remove_tree(folder);
    return CLI_FAILED;
}

int new_main(int argc, char **argv) {
    const char *language = "c";
    const cli_option options[] = {
        {"--lang", "LANGUAGE", "c (the default), cpp or cuda", .text = &language}, {0}};
    const cli_syntax syntax = {
        .usage = "vp new NAME [--lang c|cpp|cuda]",
        .about = "Writes NAME/, a CMake project for a plugin with the operator NAME.scale,\n"
                 "a test and a CI job. NAME may be a path, whose last part names the plugin.",
        .examples = "  vp new mine && cmake -S mine -B mine/build && cmake --build mine/build\n"
                    "  vp check mine/build/libmine.so\n",
        .options = options,
    };
    if (cli_parse(&syntax, argc, argv) != 1)
        return cli_fail(CLI_USAGE, "give one name for the plugin: vp new mine");
    if (strcmp(language, "c") && strcmp(language, "cpp") && strcmp(language, "cuda"))
        return cli_fail(CLI_USAGE, "--lang takes c, cpp or cuda, not '%s'", language);

    char *folder = argv[0];
    const char *name = basename(folder); // also takes slashes off the folder's end
    if (!is_a_name(name))
        return cli_fail(CLI_USAGE,
                        "'%s' cannot name a plugin: use up to %d lower-case letters, digits and _, "
                        "a letter first",
                        name, MAX_NAME);
    int status = write_project(folder, name, language);
    if (status == CLI_OK)
        printf("Wrote a plugin with the operator %s.scale. In its folder, run:\n\n"
               "  cmake -S . -B build && cmake --build build\n"
               "  vp check build/lib%s.so\n",
               name, name);
    return status;
}
