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

bool is_named_json(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, ".json");
}

int read_graph(vp_runtime *runtime, const char *const *words, int count, vp_graph **graph) {
    if (count == 1 && (strchr(words[0], '/') || is_named_json(words[0])))
        return load_file(runtime, words[0], graph);
    vp_error err;
    if (parse_chain(runtime, words, count, graph, &err) == VP_OK)
        return CLI_OK;
    const vp_operator *first;
    if (!access(words[0], F_OK) && vp_operator_find(runtime, words[0], &first, NULL) != VP_OK)
        return cli_fail(CLI_USAGE,
                        "'%s' is a file, not an operator; put video.read before a video, and "
                        "nothing but options after a saved pipeline",
                        words[0]);
    return cli_report(&err);
}
