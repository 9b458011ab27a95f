// Whether the samples of two pictures mean the same colours, so that they can be compared.
#ifndef QUALITY_TAGS_H
#define QUALITY_TAGS_H

#include <vp_abi/picture.h>

vp_status check_tags(const vp_view *reference, const vp_view *distorted, vp_error *why);

#endif
