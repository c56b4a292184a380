#include "picture.h"

enum { SIDE = 4 * DEVBUF_MAP_SIZE, GAP = 8, STRIP = 24 };
enum { BACKGROUND, MATCH, MISMATCH, COLOURS };

const png_byte map_colours[COLOURS][3] = {
    [BACKGROUND] = {255, 255, 255}, [MATCH] = {222, 228, 235}, [MISMATCH] = {200, 30, 30}};

static int cell_of(const devbuf_map *map, int axis, int pixel) {
  return map->extent[axis] > 0
             ? (int)(pixel * (((map->extent[axis] - 1) >> map->shift[axis]) + 1) / SIDE)
             : 0;
}

static void draw_line(png_byte *pixels, const devbuf_map *map, int axis, const uint32_t *bits) {
  for (int x = 0; x < SIDE; x++) {
    const int cell = cell_of(map, axis, x);
    pixels[x] = bits[cell / 32] >> cell % 32 & 1 ? MISMATCH : MATCH;
  }
}

const png_byte *draw_map(const devbuf_map *map, png_image *image) {
  static png_byte pixels[SIDE + GAP + STRIP][SIDE];
  for (int y = 0; y < SIDE; y++) draw_line(pixels[y], map, 2, map->cells[cell_of(map, 1, y)]);
  for (int y = 0; y < STRIP; y++) draw_line(pixels[SIDE + GAP + y], map, 0, map->items);
  *image = (png_image){.version = PNG_IMAGE_VERSION,
                       .width = SIDE,
                       .height = map->extent[0] > 1 ? SIDE + GAP + STRIP : SIDE,
                       .format = PNG_FORMAT_RGB_COLORMAP,
                       .colormap_entries = COLOURS};
  return pixels[0];
}
