// The image plugin's schemas.
#include "operator.h"
#include "settings.h"

#define CHOICE(name_, choices_, help_)                                                             \
    VP_ATTR(.name = (name_), .type = VP_STRING, .choices = (choices_), .help = (help_))

#define SIDES(name_, flags_, help_)                                                                \
    VP_ATTR(.name = (name_), .type = VP_INT | VP_LIST, .max_count = 2, .min = 1,                   \
            .max = VP_MAX_PICTURE_SIDE, .flags = (flags_), .help = (help_))

#define BARE_TENSOR(format_name)                                                                   \
    VP_ATTR(.name = (format_name), .type = VP_STRING,                                              \
            .help = "what a bare tensor holds, such as bgr24 or nv12; by default RGB"),            \
        CHOICE("input_layout", LAYOUTS, "a bare tensor's axes, where its shape leaves doubt")

#define COLOUR_TAGS                                                                                \
    CHOICE("matrix", MATRICES, "replaces a picture's tag; required for a bare YUV tensor"),        \
        CHOICE("range", RANGES, "replaces a picture's tag; required for a bare YUV tensor"),       \
        CHOICE("transfer", TRANSFERS, "replaces a picture's tag; a bare tensor is sdr by default")

#define BOX                                                                                        \
    VP_ATTR(.name = "box", .type = VP_FLOAT | VP_LIST,                                             \
            .help = "left,top,right,bottom of the part to use, in pixels"),                        \
        VP_ATTR(.name = "box_from", .type = VP_STRING,                                             \
                .help = "the name of a property that holds each item's box")

static const vp_port *const inputs[] = {
    VP_PORT(.name = "image", .kinds = VP_PICTURE | VP_TENSOR, .flags = VP_PORT_STRIDED,
            .help = "a picture, or a uint8 or uint16 tensor: HWC or CHW, batched or not"),
    NULL};

static const vp_port *const same_kind[] = {
    VP_PORT(.name = "image", .kinds = VP_PICTURE | VP_TENSOR,
            .help = "a picture or tensor, with the input's format and layout"),
    NULL};

#define OPERATOR(operation, ...)                                                                   \
    VP_OPERATOR(.flags = VP_OP_CONCURRENT, .devices = VP_DEVICES, .inputs = inputs,                \
                .data = &operations[operation], .create = create_operator, .run = run_operator,    \
                .destroy = destroy_operator, __VA_ARGS__)

static int32_t operations[] = {OP_CONVERT, OP_RESIZE, OP_CROP, OP_PREPROCESS};

static const vp_operator *const operators[] = {
    OPERATOR(OP_CONVERT, .name = "convert",
             .help = "Converts to another pixel format, by the picture's colour tags\n"
                     "Untagged YUV is BT.601 in limited range, as in FFmpeg.",
             .outputs = VP_PORTS(VP_PORT(.name = "image", .kinds = VP_PICTURE | VP_TENSOR,
                                         .help = "a picture; for a batched tensor, a tensor")),
             .attrs = VP_ATTRS(
                 VP_ATTR(.name = "format", .type = VP_STRING, .flags = VP_ATTR_REQUIRED,
                         .help = "FFmpeg's name for the result's format: rgb24, yuv420p, nv12..."),
                 CHOICE("to_matrix", MATRICES, "of a YUV result; by default the input's, or bt601"),
                 CHOICE("to_range", RANGES, "of a YUV result; by default the input's, or limited"),
                 VP_ATTR(.name = "tonemap", .type = VP_BOOL, .default_value = "false",
                         .help = "map HDR (PQ and HLG) to SDR"),
                 BARE_TENSOR("input_format"), COLOUR_TAGS)),

    OPERATOR(OP_RESIZE, .name = "resize",
             .help = "Resizes with Pillow's antialiased filters, keeping the format",
             .outputs = same_kind,
             .attrs =
                 VP_ATTRS(SIDES("size", VP_ATTR_REQUIRED, "N for the shorter side, or H,W"),
                          VP_ATTR(.name = "filter", .type = VP_STRING, .choices = FILTERS,
                                  .default_value = "bicubic", .help = "how samples are weighed"),
                          VP_ATTR(.name = "antialias", .type = VP_BOOL, .default_value = "true",
                                  .help = "widen the filter when shrinking; OpenCV does not"),
                          BARE_TENSOR("format"))),

    OPERATOR(OP_CROP, .name = "crop", .help = "Cuts out the centre or a box, keeping the format",
             .outputs = same_kind,
             .attrs = VP_ATTRS(SIDES("size", 0, "N or H,W of a crop from the centre"), BOX,
                               BARE_TENSOR("format"))),

    OPERATOR(
        OP_PREPROCESS, .name = "preprocess",
        .help = "Converts, resizes, crops and normalises for a model, in one pass\n"
                "Attributes that are given replace the preset's. A point of the input lies at\n"
                "x * scale_x + offset_x, y * scale_y + offset_y, by the result's properties.",
        .outputs = VP_PORTS(VP_PORT(.name = "tensor", .kinds = VP_TENSOR,
                                    .help = "(3, H, W) or (H, W, 3), after any batch axis")),
        .attrs = VP_ATTRS(
            CHOICE("preset", PRESETS, "a model's own preprocessing"),
            SIDES("size", 0, "N for the shorter side, or H,W; with a fit, the result's size"),
            CHOICE("filter", FILTERS, "how samples are weighed; without a preset, bicubic"),
            SIDES("crop", 0, "N or H,W to keep from the centre, after resizing"),
            VP_ATTR(.name = "mean", .type = VP_FLOAT | VP_LIST, .max_count = 3,
                    .help = "taken from each channel of the result, which runs from 0 to 1"),
            VP_ATTR(.name = "std", .type = VP_FLOAT | VP_LIST, .max_count = 3,
                    .help = "what each channel is then divided by"),
            VP_ATTR(.name = "dtype", .type = VP_STRING, .default_value = "float32",
                    .choices = "uint8,float16,bfloat16,float32",
                    .help = "uint8 is 0 to 255, and not normalised"),
            VP_ATTR(.name = "layout", .type = VP_STRING, .choices = LAYOUTS, .default_value = "chw",
                    .help = "the result's axes"),
            VP_ATTR(.name = "channels", .type = VP_STRING, .choices = "rgb,bgr",
                    .default_value = "rgb", .help = "the result's order of colours"),
            CHOICE("fit", FITS, "how a picture of another shape is made to fill `size`"),
            VP_ATTR(.name = "fill", .type = VP_FLOAT | VP_LIST, .max_count = 3, .max = 255,
                    .help = "the colour of a letterbox's bars; without a preset, black"),
            VP_ATTR(.name = "antialias", .type = VP_BOOL,
                    .help = "widen the filter when shrinking; on but for yolo"),
            VP_ATTR(.name = "tonemap", .type = VP_BOOL, .default_value = "true",
                    .help = "map HDR (PQ and HLG) to SDR"),
            BOX,
            VP_ATTR(.name = "random_area", .type = VP_FLOAT | VP_LIST, .max_count = 2, .max = 1,
                    .help = "take a random box whose share of the area is in this range: 0.08,1"),
            VP_ATTR(.name = "random_ratio", .type = VP_FLOAT | VP_LIST, .max_count = 2,
                    .min = 0.001, .max = 1000,
                    .help = "the range of its width over its height; by default 3/4 to 4/3"),
            VP_ATTR(.name = "flip", .type = VP_FLOAT, .max = 1, .default_value = "0",
                    .help = "the chance of mirroring left to right"),
            VP_ATTR(.name = "seed", .type = VP_INT,
                    .help = "makes the random boxes and flips repeatable"),
            BARE_TENSOR("format"), COLOUR_TAGS)),
    NULL};

VP_PLUGIN(.name = "image", .version = VP_VERSION, .operators = operators,
          .needs = (const char *const[]){VP_EXT_CUDA, NULL},
          .help = "Colour conversion, resizing, cropping and preprocessing for models");
