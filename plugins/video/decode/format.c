#include "decode/format.h"

#include <libavutil/intreadwrite.h>
#include <libavutil/pixdesc.h>

static int colour_channels(const AVPixFmtDescriptor *about) {
    return about->nb_components >= 3 ? 3 : 1;
}

static uint32_t planar_format(const AVPixFmtDescriptor *about) {
    uint64_t plain = AV_PIX_FMT_FLAG_PLANAR | AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_ALPHA;
    int depth = about->comp[0].depth;
    if (about->flags & ~plain || depth < 8 || depth > 16)
        return 0;
    for (int i = 0; i < about->nb_components; i++)
        if (about->comp[i].step != (depth + 7) / 8 || about->comp[i].shift)
            return 0;
    if (colour_channels(about) == 1)
        return VP_FORMAT(VP_LAYOUT_GRAY, depth, 0, 0);
    uint32_t layout = about->flags & AV_PIX_FMT_FLAG_RGB ? VP_LAYOUT_GBR : VP_LAYOUT_YUV;
    return VP_FORMAT(layout, depth, about->log2_chroma_w, about->log2_chroma_h);
}

uint32_t format_as_is(enum AVPixelFormat format) {
    const AVPixFmtDescriptor *about = av_pix_fmt_desc_get(format);
    switch (format) {
    case AV_PIX_FMT_NV12:
        return VP_NV12;
    case AV_PIX_FMT_P010:
        return VP_P010;
    case AV_PIX_FMT_RGB24:
        return VP_RGB24;
    case AV_PIX_FMT_BGR24:
        return VP_BGR24;
    case AV_PIX_FMT_RGB48:
        return VP_FORMAT(VP_LAYOUT_RGB, 16, 0, 0);
    case AV_PIX_FMT_RGBA:
        return VP_FORMAT(VP_LAYOUT_RGBA, 8, 0, 0);
    case AV_PIX_FMT_BGRA:
        return VP_FORMAT(VP_LAYOUT_BGRA, 8, 0, 0);
    default:
        return about ? planar_format(about) : 0;
    }
}

enum AVPixelFormat format_nearest(enum AVPixelFormat format) {
    if (format_as_is(format))
        return format;
    const AVPixFmtDescriptor *about = av_pix_fmt_desc_get(format);
    if (!about || about->flags & (AV_PIX_FMT_FLAG_FLOAT | AV_PIX_FMT_FLAG_BAYER) ||
        about->comp[0].depth > 16 || strncmp(about->name, "xyz", 3) == 0)
        return AV_PIX_FMT_NONE;
    int depth = FFMAX(8, about->comp[0].depth);
    if (about->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL))
        return depth > 8 ? AV_PIX_FMT_RGB48 : AV_PIX_FMT_RGB24;

    uint32_t layout = colour_channels(about) == 1 ? VP_LAYOUT_GRAY : VP_LAYOUT_YUV;
    uint32_t planar = VP_FORMAT(layout, depth, about->log2_chroma_w, about->log2_chroma_h);
    for (about = av_pix_fmt_desc_next(NULL); about; about = av_pix_fmt_desc_next(about))
        if (planar_format(about) == planar && !(about->flags & AV_PIX_FMT_FLAG_ALPHA))
            return av_pix_fmt_desc_get_id(about);
    return AV_PIX_FMT_NONE;
}

static void read_row(const AVFrame *from, int channel, int y, int width, int depth, uint16_t *row) {
    const AVPixFmtDescriptor *about = av_pix_fmt_desc_get(from->format);
    bool palette = about->flags & AV_PIX_FMT_FLAG_PAL;
    av_read_image_line(row, (const uint8_t **)from->data, from->linesize, about, 0, y,
                       palette ? 0 : channel, width, 0);
    if (palette) {
        for (int x = 0; x < width; x++)
            row[x] = AV_RN32(from->data[1] + 4 * row[x]) >> (16 - 8 * channel) & 255;
        return;
    }
    uint32_t was = (1U << about->comp[channel].depth) - 1;
    uint32_t top = (1U << depth) - 1;
    bool inverted = from->format == AV_PIX_FMT_MONOWHITE;
    for (int x = 0; was != top && x < width; x++)
        row[x] = ((inverted ? was - row[x] : row[x]) * top + was / 2) / was;
}

static void repack(const AVFrame *from, AVFrame *to, uint16_t *row) {
    const AVPixFmtDescriptor *about = av_pix_fmt_desc_get(to->format);
    memset(to->buf[0]->data, 0, to->buf[0]->size); // av_write_image_line only sets bits
    for (int channel = 0; channel < colour_channels(about); channel++) {
        int width = AV_CEIL_RSHIFT(to->width, channel ? about->log2_chroma_w : 0);
        int height = AV_CEIL_RSHIFT(to->height, channel ? about->log2_chroma_h : 0);
        for (int y = 0; y < height; y++) {
            read_row(from, channel, y, width, about->comp[channel].depth, row);
            av_write_image_line(row, to->data, to->linesize, about, 0, y, channel, width);
        }
    }
}

bool format_repack(AVFrame *picture) {
    AVFrame *to = av_frame_alloc();
    uint16_t *row = av_malloc_array(picture->width, sizeof *row);
    bool made = to && row;
    if (made) {
        to->format = format_nearest(picture->format);
        to->width = picture->width;
        to->height = picture->height;
        made = av_frame_get_buffer(to, 0) >= 0 && av_frame_copy_props(to, picture) >= 0;
    }
    if (made) {
        repack(picture, to, row);
        av_frame_unref(picture);
        av_frame_move_ref(picture, to);
    }
    av_frame_free(&to);
    av_free(row);
    return made;
}
