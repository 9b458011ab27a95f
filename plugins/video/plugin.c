#include "operators.h"
#include "options.h"

#define FRAMES                                                                                     \
    VP_PORTS(VP_PORT(.name = "frames", .kinds = VP_PICTURE,                                        \
                     .help = "Upright pictures, with the properties path, index and time"))

static const vp_operator read_operator = {
    .size = sizeof(vp_operator),
    .name = "read",
    .help = "Decodes videos and pictures, file after file, in display order\n"
            "Only what the sampling needs is decoded. On CUDA it uses every NVDEC engine.",
    .flags = VP_OP_EMITS_ANY | VP_OP_SEGMENTS | VP_OP_RESUMES,
    .devices = VP_ON_CPU | VP_ON_CUDA,
    .max_pending = 1,
    .outputs = FRAMES,
    .attrs = READ_ATTRS,
    .create = read_create,
    .run = read_run,
    .destroy = reader_destroy,
};

static const vp_operator decode_operator = {
    .size = sizeof(vp_operator),
    .name = "decode",
    .help = "Decodes videos and pictures that items hold or name\n"
            "As video.read. Each frame also has the properties of the item that it came from.",
    .flags = VP_OP_EMITS_ANY | VP_OP_SEGMENTS,
    .devices = VP_ON_CPU | VP_ON_CUDA,
    .max_pending = 1,
    .inputs = VP_PORTS(VP_PORT(.name = "videos", .kinds = VP_BYTES, .flags = VP_PORT_HOST,
                               .help = "A path, as text, or a file's bytes")),
    .outputs = FRAMES,
    .attrs = DECODE_ATTRS,
    .create = decode_create,
    .run = decode_run,
    .destroy = reader_destroy,
};

static const vp_operator probe_operator = {
    .size = sizeof(vp_operator),
    .name = "probe",
    .help = "Describes videos without decoding them\n"
            "The properties are path, frames, duration, rate, width, height, format, codec, "
            "container, stream and rotation.",
    .flags = VP_OP_EMITS_ANY | VP_OP_SEGMENTS | VP_OP_RESUMES,
    .outputs = VP_PORTS(VP_PORT(.name = "videos", .kinds = VP_BYTES, .help = "Each file's path")),
    .attrs = PROBE_ATTRS,
    .create = probe_create,
    .run = probe_run,
    .destroy = probe_destroy,
};

VP_PLUGIN(.name = "video", .version = VP_VERSION,
          .help = "Reads videos and pictures with FFmpeg and NVDEC",
          .needs = (const char *const[]){VP_EXT_CUDA, VP_EXT_FILES, NULL},
          .operators = VP_OPERATORS(&read_operator, &decode_operator, &probe_operator));
