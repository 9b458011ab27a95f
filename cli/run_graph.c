// From the words of vp run to a graph.
#include "run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// One byte more than vp_graph_load accepts, so that it refuses what is longer.
enum { MOST_BYTES = (256 << 20) + 1 };

static vp_status parse_chain(vp_runtime *runtime, const char *const *words, int count,
                             vp_graph **graph, vp_error *err) {
    vp_link last = VP_NO_LINK;
    VP_TRY(vp_graph_create(runtime, graph, err));
    VP_TRY(vp_graph_parse(*graph, words, count, &last, err));
    return last == VP_NO_LINK ? VP_OK : vp_graph_output(*graph, "out", last, err);
}

// Reads rather than maps, since the file may be a pipe. Pages that stay untouched cost nothing.
static int load_file(vp_runtime *runtime, const char *path, vp_graph **graph) {
    char *json = malloc(MOST_BYTES);
    FILE *file = json ? fopen(path, "re") : NULL;
    size_t bytes = file ? fread(json, 1, MOST_BYTES, file) : 0;
    int status = CLI_OK;
    vp_error err;
    if (!file || ferror(file))
        status = cli_fail(CLI_FAILED, "cannot read '%s': %s", path, strerror(errno));
    else if (vp_graph_load(runtime, json, (int64_t)bytes, graph, &err) != VP_OK)
        status = cli_fail(cli_status_of(&err), "'%s': %s", path, err.message);
    if (file)
        fclose(file);
    free(json);
    return status;
}

static bool names_a_file(const char *word) {
    const char *dot = strrchr(word, '.');
    return strchr(word, '/') || (dot && !strcasecmp(dot, ".json"));
}

// A writer knows only the inputs that its items come from, and so not a list, or a video that gives
// no frame.
static int spare_sources(const char *const *words, int count) {
    int source_words = 0;
    while (source_words < count && strcmp(words[source_words], "!") != 0)
        source_words++;
    int status = CLI_OK;
    bool writes = false;
    for (int i = source_words + 1; i < count && status == CLI_OK; i++) {
        if (!strcmp(words[i - 1], "!"))
            writes = strstr(words[i], "io.write_") == words[i];
        else if (writes)
            status = cli_spare_inputs(cli_file_in(words[i]), words, source_words);
    }
    return status;
}

int read_graph(vp_runtime *runtime, const char *const *words, int count, vp_graph **graph) {
    if (count == 1 && names_a_file(words[0]))
        return load_file(runtime, words[0], graph);
    vp_error err;
    if (parse_chain(runtime, words, count, graph, &err) == VP_OK)
        return spare_sources(words, count);
    const vp_operator *first;
    if (!access(words[0], F_OK) && vp_operator_find(runtime, words[0], &first, NULL) != VP_OK)
        return cli_fail(CLI_USAGE,
                        "'%s' is a file, not an operator; put video.read before a video, and "
                        "nothing but options after a saved pipeline",
                        words[0]);
    return cli_report(&err);
}
