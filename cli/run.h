// The parts of vp run.
#ifndef VP_CLI_RUN_H
#define VP_CLI_RUN_H

#include "cli.h"

#include <vp_abi/inspect.h>

// Makes a graph of a chain of operators, or of the name of a saved one. Prints any error and
// returns an exit status. Destroy `*graph` either way.
int read_graph(vp_runtime *runtime, const char *const *words, int count, vp_graph **graph);

bool is_named_json(const char *path);

// Prints the skipped items and files that have not been printed yet.
void report_failures(vp_pipeline *pipeline);

void report_summary(vp_pipeline *pipeline);
void report_stats(vp_pipeline *pipeline);

#endif
