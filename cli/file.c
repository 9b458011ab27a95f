// A stdio stream on top of an outfile.
#include "cli.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static bool was_interrupted(void *user) {
    (void)user;
    return cli_interrupted();
}

static ssize_t write_through(void *user, const char *data, size_t bytes) {
    cli_file *file = user;
    if (!file->error)
        file->error = outfile_write(&file->out, data, bytes);
    return file->error ? 0 : (ssize_t)bytes;
}

static int report(const cli_file *file, int error) {
    if (cli_interrupted())
        return CLI_FAILED;
    return cli_fail(CLI_FAILED, "cannot write '%s': %s", file->name, strerror(error));
}

const char *cli_file_in(const char *word) {
    return !strncmp(word, "path=", 5) || !strncmp(word, "list=", 5) ? word + 5 : word;
}

static bool is_same_file(const char *path, const struct stat *file) {
    struct stat other;
    return !stat(path, &other) && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

int cli_spare_inputs(const char *path, const char *const *inputs, int count) {
    struct stat output;
    if (stat(path, &output) || !S_ISREG(output.st_mode))
        return CLI_OK;
    for (int i = 0; i < count; i++)
        if (is_same_file(inputs[i], &output) || is_same_file(cli_file_in(inputs[i]), &output))
            return cli_fail(CLI_USAGE, "'%s' is both an input and an output; choose another name",
                            path);
    return CLI_OK;
}

int cli_file_open(cli_file *file, const char *path, const char *const *inputs, int input_count) {
    *file = (cli_file){.name = path, .out.cancelled = was_interrupted};
    int status = cli_spare_inputs(path, inputs, input_count);
    if (status != CLI_OK)
        return status;
    int error = outfile_open(&file->out, path);
    if (!error) {
        file->stream = fopencookie(file, "w", (cookie_io_functions_t){.write = write_through});
        if (file->stream)
            return CLI_OK;
        error = ENOMEM;
    }
    outfile_close(&file->out);
    return report(file, error);
}

int cli_file_commit(cli_file *file) {
    fflush(file->stream);
    int error = file->error ? file->error : outfile_sync(&file->out);
    if (!error)
        error = outfile_publish(&file->out);
    cli_file_close(file);
    return error ? report(file, error) : CLI_OK;
}

void cli_file_close(cli_file *file) {
    if (!file->stream)
        return;
    file->error = ECANCELED; // so that fclose writes nothing more
    fclose(file->stream);
    file->stream = NULL;
    outfile_close(&file->out);
}
