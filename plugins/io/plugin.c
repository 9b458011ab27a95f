// The io plugin: operators that write their input to files, and pass it on.
#include "writer.h"

#define WRITER(operator_name, its_format, port_flags, its_help)                                    \
    VP_OPERATOR(.name = (operator_name), .help = (its_help), .data = (void *)&(its_format),        \
                .inputs = VP_PORTS(VP_PORT(.name = "items", .flags = (port_flags))),               \
                .outputs = VP_PORTS(VP_PORT(.name = "items", .help = "the input, unchanged")),     \
                .attrs = attrs, .create = writer_create, .run = writer_run, .flush = writer_flush, \
                .flush_epoch = writer_flush_epoch, .commit = writer_commit,                        \
                .destroy = writer_destroy)

static const vp_attr *const attrs[] = {
    [ATTR_PATH] = VP_ATTR(.name = "path", .type = VP_STRING, .flags = VP_ATTR_REQUIRED,
                          .help = "the file, or - for standard output; {name} or {path} in it "
                                  "gives a file for each input, and {part} numbered parts"),
    [ATTR_ROWS] = VP_ATTR(.name = "rows", .type = VP_INT, .min = 1, .max = 1e15,
                          .help = "how many items each {part} holds; 1000 unless given"),
    NULL,
};

VP_PLUGIN(.name = "io", .version = VP_VERSION,
          .help = "Writes items to files, which get their names only when complete.",
          .needs = (const char *const[]){VP_EXT_FILES, VP_EXT_RESUME, NULL},
          .operators = VP_OPERATORS(
              WRITER("write_npy", npy_format, 0, "Stacks items of one shape into a NumPy file"),
              WRITER("write_raw", raw_format, 0,
                     "Writes the items' data, and a picture's planes, back to back"),
              WRITER("write_table", table_format, VP_PORT_NO_DATA,
                     "Writes a CSV file with a row of properties for each item")));
