// For the targets that make graphs.
#ifndef VP_FUZZ_GRAPHS_H
#define VP_FUZZ_GRAPHS_H

#include "fuzz.h"

#include <vp_abi/inspect.h>

// A runtime with the plugin `f`, which has every shape of operator and type of attribute.
vp_runtime *graph_runtime(void);

// A graph that was accepted must make a pipeline or an error, and survive saving and loading.
void check_graph(vp_graph *graph);

#endif
