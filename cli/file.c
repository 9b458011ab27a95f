// A stdio stream on top of a vp_file.
#include "cli.h"

#include <string.h>
#include <sys/stat.h>

// A write that fails makes the commit fail, which says why.
static ssize_t write_through(void *user, const char *data, size_t bytes) {
    const cli_file *file = user;
    bool is_written = file->out && vp_file_write(file->out, data, (int64_t)bytes, NULL) == VP_OK;
    return is_written ? (ssize_t)bytes : 0;
}

static bool is_same_file(const char *path, const struct stat *file) {
    struct stat other;
    return !stat(path, &other) && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

int cli_spare_inputs(const char *path, const char *const *words, int count) {
    struct stat output;
    if (!strcmp(path, "-") || stat(path, &output) || !S_ISREG(output.st_mode))
        return CLI_OK;
    for (int i = 0; i < count; i++) {
        const char *equals = strchr(words[i], '=');
        if (is_same_file(words[i], &output) || (equals && is_same_file(equals + 1, &output)))
            return cli_fail(CLI_USAGE, "'%s' is both an input and an output; choose another name",
                            path);
    }
    return CLI_OK;
}

int cli_file_open(cli_file *file, const char *path, const char *const *inputs, int input_count) {
    *file = (cli_file){.name = path};
    int status = cli_spare_inputs(path, inputs, input_count);
    if (status != CLI_OK)
        return status;
    vp_file_config config = {.size = sizeof config, .interrupted = cli_was_interrupted};
    vp_error err;
    if (vp_file_create(path, &config, &file->out, &err) != VP_OK)
        return cli_report(&err);
    file->stream = fopencookie(file, "w", (cookie_io_functions_t){.write = write_through});
    if (file->stream)
        return CLI_OK;
    cli_file_close(file);
    return cli_fail(CLI_FAILED, "out of memory");
}

int cli_file_commit(cli_file *file) {
    fflush(file->stream);
    vp_error err;
    int status = vp_file_commit(file->out, &err) == VP_OK ? CLI_OK : cli_report(&err);
    cli_file_close(file);
    return status;
}

void cli_file_close(cli_file *file) {
    vp_file_close(file->out);
    file->out = NULL; // so that fclose writes nothing more
    if (file->stream)
        fclose(file->stream);
    file->stream = NULL;
}
