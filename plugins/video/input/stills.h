// What FFmpeg leaves undone for picture files: version 5.1 ignores most EXIF data, and
// of some files every version silently gives only a part, or nothing but black.
#ifndef VIDEO_STILLS_H
#define VIDEO_STILLS_H

#include "input/source.h"

// Refuses the kinds of picture that FFmpeg would misread from the start.
vp_status still_check_file(source *s, vp_error *err);

// The same for one packet, which also gets the orientation in its EXIF data. `codec` gets the
// colour tags of a TIFF.
vp_status still_prepare(AVPacket *packet, AVCodecParameters *codec, vp_error *err);

// Whether a JPEG file is one picture. What cameras append, such as previews, is not frames.
bool still_is_photo(const source *s);

#endif
