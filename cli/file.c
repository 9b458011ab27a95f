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

static bool is_an_input(const char *path, const char *const *inputs, int count) {
    struct stat output;
    struct stat input;
    if (stat(path, &output) || !S_ISREG(output.st_mode))
        return false;
    for (int i = 0; i < count; i++)
        if (!stat(inputs[i], &input) && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return true;
    return false;
}

int cli_file_open(cli_file *file, const char *path, const char *const *inputs, int input_count) {
    *file = (cli_file){.name = path, .out.cancelled = was_interrupted};
    if (is_an_input(path, inputs, input_count))
        return cli_fail(CLI_USAGE, "'%s' is both an input and an output; choose another name",
                        path);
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
