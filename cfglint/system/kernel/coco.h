/* What the kernel reads of one COCO annotation. `ROW` in readers/coco/tables.py has the same layout. */
#include "json.h"

/* Those of `Flag`, in model/facts.py. */
enum { CROWD = 1, IGNORE = 1 << 1, NO_SEGMENTATION = 1 << 6, RLE = 1 << 8, CROWD_UNSAID = 1 << 10 };

typedef struct {
    int64_t id, image_id, category_id;
    double bbox[4], area;
    double extent[4];   /* The polygons' x1, y1, x2, y2, or NaN. */
    int32_t rle[2];     /* The RLE's height and width, or -1. */
    int32_t start, end; /* Of its text. */
    uint16_t flags;
    uint8_t is_plain;      /* Every field was read, and any polygons lie in the box. */
    uint8_t is_mask_plain; /* "segmentation" was read, or is absent. */
} Row;

/* Reads a segmentation that is empty or plainly sound. For any other, it returns NULL and leaves the row alone. */
const char *read_segmentation(const char *at, Row *row);
