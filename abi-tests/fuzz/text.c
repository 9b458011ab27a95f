// Pipeline text: the input is a command line, split at spaces.
#include "graphs.h"

enum { MAX_WORDS = 256 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // Each word is an allocation of its own, so that reading past it shows.
    char *line = strndup((const char *)data, size);
    char *words[MAX_WORDS];
    int32_t count = 0;
    for (char *rest = size ? line : NULL; rest && count < MAX_WORDS;)
        words[count++] = strdup(strsep(&rest, " "));
    free(line);

    vp_graph *graph;
    vp_link link = VP_NO_LINK;
    vp_error err;
    REQUIRE(vp_graph_create(graph_runtime(), &graph, NULL) == VP_OK);
    vp_status status = vp_graph_parse(graph, (const char *const *)words, count, &link, &err);
    while (count > 0)
        free(words[--count]);
    if (accepted(status, &err))
        check_graph(graph);
    vp_graph_destroy(graph);
    return 0;
}
