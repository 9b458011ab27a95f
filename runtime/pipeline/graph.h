// A graph as the host described it. Each vertex reads only links of earlier ones.
#ifndef VP_PIPELINE_GRAPH_H
#define VP_PIPELINE_GRAPH_H

#include "call.h"

#include <vp_abi/host.h>

typedef struct vertex {
    op_type *type; // NULL for an input
    char *name;    // an input's
    props *attrs;
    vp_link first_output;
    vp_link inputs[VP_MAX_PORTS];
} vertex;

typedef struct link_info {
    int32_t vertex, port;
    int32_t readers;
} link_info;

typedef struct graph_output {
    char *name;
    vp_link link;
} graph_output;

struct vp_graph {
    vp_runtime *runtime;
    VEC(vertex, 4) vertices;
    VEC(link_info, 4) links;
    VEC(graph_output, 1) outputs;
    char *text; // the latest save or plan
};

#endif
