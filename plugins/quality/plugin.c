// The quality plugin's description.
#include "model.h"
#include "scorer.h"

#define KINDS (VP_PICTURE | VP_TENSOR)

#define SCORER                                                                                     \
    .flags = VP_OP_CONCURRENT, .devices = VP_DEVICES, .run = scorer_run,                           \
    .inputs = VP_PORTS(                                                                            \
        VP_PORT(.name = "reference", .kinds = KINDS, .help = "The original: grey or YUV"),         \
        VP_PORT(.name = "distorted", .kinds = KINDS, .help = "Its copy, of the same size")),       \
    .outputs = VP_PORTS(                                                                           \
        VP_PORT(.name = "scored", .kinds = KINDS, .help = "The distorted item, with its scores"))

#define SHARED_ATTRS                                                                               \
    VP_ATTR(.name = "format", .type = VP_STRING,                                                   \
            .help = "What tensors hold, such as gray10le or yuv420p; a leading axis makes a "      \
                    "clip, whose scores are lists"),                                               \
        VP_ATTR(.name = "ignore_tags", .type = VP_BOOL, .default_value = "false",                  \
                .help = "Compare samples as they are, even if the pictures' colour tags differ")

VP_PLUGIN(.name = "quality", .version = VP_VERSION,
          .help = "Full-reference video quality, with libvmaf's values",
          .needs = (const char *const[]){VP_EXT_FILES, NULL},
          .operators = VP_OPERATORS(
              VP_OPERATOR(SCORER, .name = "psnr",
                          .help = "Peak signal-to-noise ratio, as psnr_y, psnr_cb and psnr_cr",
                          .attrs = VP_ATTRS(SHARED_ATTRS), .create = psnr_create,
                          .destroy = scorer_destroy),
              VP_OPERATOR(SCORER, .name = "ssim", .help = "Structural similarity of luma, as ssim",
                          .attrs = VP_ATTRS(SHARED_ATTRS), .create = ssim_create,
                          .destroy = scorer_destroy),
              VP_OPERATOR(SCORER, .name = "vmaf",
                          .help = "VMAF, as vmaf, and its features\n"
                                  "With several models, vmaf is the first one's score, and each "
                                  "also gives a score named after its file.",
                          .attrs = VP_ATTRS(
                              VP_ATTR(.name = "model", .type = VP_STRING | VP_LIST,
                                      .default_value = "vmaf_v0.6.1", .max_count = MAX_MODELS,
                                      .help = "libvmaf JSON files, or the names of installed ones"),
                              VP_ATTR(.name = "transform", .type = VP_BOOL,
                                      .default_value = "false",
                                      .help = "Apply the models' score transform, as for a phone"),
                              SHARED_ATTRS),
                          .window_before = 1, .window_after = 1, .create = vmaf_create,
                          .destroy = vmaf_destroy)));
