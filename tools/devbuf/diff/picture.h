/* The map of mismatches as a picture, for the command and for Python: the rows and columns of all
 * items laid over each other, then a strip of items. */
#ifndef DIFF_PICTURE_H
#define DIFF_PICTURE_H

#include <devbuf/compare.h>

#include <png.h>

extern const png_byte map_colours[][3];

/* Describes the image, and gives its pixels, which last until the next call. */
const png_byte *draw_map(const devbuf_map *map, png_image *image);

#endif
