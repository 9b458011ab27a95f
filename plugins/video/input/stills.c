#include "input/stills.h"

#include "decode/turn.h"
#include "input/tiff.h"

#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>

// An older FFmpeg may leave a HEIF picture as it is stored.
#define HEIF_IS_UPRIGHT (LIBAVFORMAT_VERSION_MAJOR >= 62)

static vp_status unreadable(vp_error *err, const char *what) {
    return set_error(err, VP_ERR_INPUT, "is %s, which vp cannot read; convert it to PNG", what);
}

// HEIC and AVIF pictures are MP4 files in which a box called meta follows the file's type.
static vp_status check_heif(source *s, vp_error *err) {
    uint8_t meta[16 << 10] = {0};
    char brand[5] = "";
    source_peek(s, 8, (uint8_t *)brand, 4);
    if (!av_match_name(brand, "avif,heic,heix,mif1"))
        return VP_OK;
    source_peek(s, AV_RB32(s->head), meta, sizeof meta);
    size_t size = FFMIN(AV_RB32(meta), sizeof meta);
    if (memmem(meta, size, "grid", 4))
        return unreadable(err, "a HEIC or AVIF picture made of tiles");
    bool is_changed = memmem(meta, size, "irot", 4) || memmem(meta, size, "imir", 4) ||
                      memmem(meta, size, "clap", 4);
    if (!HEIF_IS_UPRIGHT && (is_changed || memmem(meta, size, "hvcC", 4)))
        return set_error(err, VP_ERR_INPUT,
                         "is a HEIC picture, or a turned or cropped AVIF one, which needs FFmpeg "
                         "8; convert it to PNG");
    return VP_OK;
}

vp_status still_check_file(source *s, vp_error *err) {
    enum { ANIMATED = 2 };
    const uint8_t *head = s->head;
    if (memcmp(head, "II+\0", 4) == 0 || memcmp(head, "MM\0+", 4) == 0)
        return unreadable(err, "a BigTIFF");
    if (memcmp(head + 8, "WEBPVP8X", 8) == 0 && head[20] & ANIMATED)
        return set_error(err, VP_ERR_INPUT,
                         "is an animated WebP, which vp cannot read; convert it to APNG or GIF");
    return memcmp(head + 4, "ftyp", 4) == 0 ? check_heif(s, err) : VP_OK;
}

static vp_status check_tiff(tiff t, vp_error *err) {
    enum { PREVIEW_OR_MASK = 5, OLD_JPEG = 6, JPEG = 7, UNSIGNED = 1, MOST_PREVIEWS = 64 };
    enum { ZSTD = 50000, WEBP = 50001 };
    uint32_t compression = tiff_number(&t, TIFF_COMPRESSION, 1);
    if (tiff_number(&t, TIFF_SUBFILE_TYPE, 0) & PREVIEW_OR_MASK)
        return unreadable(err, "a TIFF that starts with a preview, as a camera's raw file does");
    if (compression == OLD_JPEG || compression == JPEG || compression == ZSTD ||
        compression == WEBP)
        return unreadable(err, "a TIFF compressed with JPEG, WebP or Zstandard");
    if (tiff_number(&t, TIFF_SAMPLE_FORMAT, UNSIGNED) != UNSIGNED)
        return unreadable(err, "a TIFF of signed or floating-point samples");
    for (int i = 0; i < MOST_PREVIEWS && tiff_next(&t); i++)
        if (!(tiff_number(&t, TIFF_SUBFILE_TYPE, 0) & PREVIEW_OR_MASK))
            return set_error(err, VP_ERR_INPUT,
                             "is a TIFF of several pages, which vp cannot read; save each page as "
                             "a file");
    return VP_OK;
}

// FFmpeg leaves YCbCr untagged, which would mean limited range. TIFF's defaults are JPEG's.
static void tag_tiff(const tiff *t, AVCodecParameters *codec) {
    enum { YCBCR = 6, CENTRED = 1, HALF_THE_FOOTROOM = 8 };
    if (tiff_number(t, TIFF_PHOTOMETRIC, 0) != YCBCR)
        return;
    bool limited = tiff_fraction(t, TIFF_BLACK_AND_WHITE, 0) >= HALF_THE_FOOTROOM;
    codec->color_range = limited ? AVCOL_RANGE_MPEG : AVCOL_RANGE_JPEG;
    double red = tiff_fraction(t, TIFF_LUMA_WEIGHTS, 0.299);
    codec->color_space = fabs(red - 0.2126) < 0.01   ? AVCOL_SPC_BT709
                         : fabs(red - 0.2627) < 0.01 ? AVCOL_SPC_BT2020_NCL
                                                     : AVCOL_SPC_BT470BG;
    bool centred = tiff_number(t, TIFF_CHROMA_POSITION, CENTRED) == CENTRED;
    codec->chroma_location = centred ? AVCHROMA_LOC_CENTER : AVCHROMA_LOC_TOPLEFT;
}

static bool open_exif(tiff *exif, const uint8_t *data, int64_t size) {
    // Some programs keep the name that the data has in a JPEG file.
    int name = size >= 6 && memcmp(data, "Exif\0\0", 6) == 0 ? 6 : 0;
    return tiff_open(exif, data + name, size - name);
}

// A chunk is a length, a name, its data and a checksum. The first one is at `at`.
static bool find_in_png(tiff *exif, const uint8_t *png, int64_t size, int64_t at) {
    for (; at + 12 <= size; at += 12 + (int64_t)AV_RB32(png + at))
        if (memcmp(png + at + 4, "eXIf", 4) == 0)
            return open_exif(exif, png + at + 8, FFMIN(AV_RB32(png + at), size - at - 8));
    return false;
}

// A chunk is a name, a length and its data, padded to an even length.
static bool find_in_webp(tiff *exif, const uint8_t *webp, int64_t size) {
    for (int64_t at = 12; at + 8 <= size; at += 8 + FFALIGN((int64_t)AV_RL32(webp + at + 4), 2))
        if (memcmp(webp + at, "EXIF", 4) == 0)
            return open_exif(exif, webp + at + 8, FFMIN(AV_RL32(webp + at + 4), size - at - 8));
    return false;
}

// A JPEG's is found by its decoder.
static bool find_exif(tiff *exif, const AVPacket *packet, const AVCodecParameters *codec) {
    switch (codec->codec_id) {
    case AV_CODEC_ID_TIFF:
        return tiff_open(exif, packet->data, packet->size);
    case AV_CODEC_ID_PNG:
        return find_in_png(exif, packet->data, packet->size, 8);
    case AV_CODEC_ID_APNG:
        return find_in_png(exif, codec->extradata, codec->extradata_size, 0);
    case AV_CODEC_ID_WEBP:
        return find_in_webp(exif, packet->data, packet->size);
    default:
        return false;
    }
}

vp_status still_prepare(AVPacket *packet, AVCodecParameters *codec, vp_error *err) {
    // For the orientations 2 to 8: the stored (x, y) is shown at (a x + c y, b x + d y).
    static const struct {
        int a, b, c, d;
    } turns[] = {{-1, 0, 0, 1}, {-1, 0, 0, -1}, {1, 0, 0, -1}, {0, 1, 1, 0},
                 {0, 1, -1, 0}, {0, -1, -1, 0}, {0, -1, 1, 0}};
    // The decoder would read a trailer as more chunks.
    if (codec->codec_id == AV_CODEC_ID_WEBP && packet->size > 8 &&
        AV_RL32(packet->data + 4) < packet->size - 8U && av_packet_make_writable(packet) >= 0)
        av_shrink_packet(packet, 8 + (int)AV_RL32(packet->data + 4));
    tiff exif;
    if (!find_exif(&exif, packet, codec))
        return VP_OK;
    if (codec->codec_id == AV_CODEC_ID_TIFF) {
        VP_TRY(check_tiff(exif, err));
        tag_tiff(&exif, codec);
    }
    uint32_t i = tiff_number(&exif, TIFF_ORIENTATION, 1) - 2;
    if (i >= FF_ARRAY_ELEMS(turns))
        return VP_OK;

    const int one = 1 << 16;
    int32_t matrix[9] = {turns[i].a * one, turns[i].b * one, 0,
                         turns[i].c * one, turns[i].d * one, [8] = 1 << 30};
    uint8_t *to = av_packet_new_side_data(packet, AV_PKT_DATA_DISPLAYMATRIX, DISPLAY_MATRIX_BYTES);
    if (!to)
        return out_of_memory(err);
    memcpy(to, matrix, sizeof matrix);
    return VP_OK;
}

bool still_is_photo(const source *s) {
    const char *name = s->file->path ? s->file->path : "";
    bool starts_with_exif = memcmp(s->head, "\xff\xd8\xff\xe1", 4) == 0;
    return av_match_ext(name, "jpg,jpeg,jfif,mpo") ||
           (starts_with_exif && !av_match_ext(name, "mjpeg,mjpg"));
}
