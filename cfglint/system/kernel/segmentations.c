/* Reads the polygons and RLEs in which readers/coco/polygons.py and masks.py would find nothing wrong. */
#include "coco.h"

#include <math.h>

enum { SHORTEST_POLYGON = 6, DIGIT_BITS = 5, SIGN = 16, CONTINUES = 32, ALPHABET = 64, MOST_LETTERS = 7 };
#define MOST_PIXELS (1ull << 53)

/* Widens the extent to hold a polygon of three points or more, unless they are all fractions of the image. */
static const char *read_polygon(const char *at, double extent[4])
{
    double left = INFINITY, top = INFINITY, right = -INFINITY, bottom = -INFINITY;
    size_t count = 0;
    if (*at != '[')
        return NULL;
    do {
        double x, y;
        if (!(at = after_mark(read_number(after_space(at + 1), &x), ',')) || !(at = read_number(at, &y)))
            return NULL;
        left = left < x ? left : x;
        top = top < y ? top : y;
        right = right > x ? right : x;
        bottom = bottom > y ? bottom : y;
        count += 2;
    } while (*(at = after_space(at)) == ',');
    if (*at != ']' || count < SHORTEST_POLYGON || (left >= 0 && top >= 0 && right <= 1 && bottom <= 1))
        return NULL;
    extent[0] = Py_MIN(extent[0], left);
    extent[1] = Py_MIN(extent[1], top);
    extent[2] = Py_MAX(extent[2], right);
    extent[3] = Py_MAX(extent[3], bottom);
    return at + 1;
}

static const char *read_polygons(const char *at, Row *row)
{
    double extent[4] = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    do {
        if (!(at = read_polygon(after_space(at + 1), extent)))
            return NULL;
    } while (*(at = after_space(at)) == ',');
    if (*at != ']')
        return NULL;
    memcpy(row->extent, extent, sizeof extent);
    row->flags &= ~NO_SEGMENTATION;
    return at + 1;
}

static const char *add_listed_runs(const char *at, uint64_t *total)
{
    if (*at != '[')
        return NULL;
    do {
        int64_t run;
        if (!(at = read_natural(after_space(at + 1), &run)) || (*total += run) >= MOST_PIXELS)
            return NULL;
    } while (*(at = after_space(at)) == ',');
    return *at == ']' ? at + 1 : NULL;
}

/* rle.py describes the code. Its alphabet has a backslash, which JSON doubles. */
static const char *add_compressed_runs(const char *at, uint64_t *total)
{
    uint64_t sum = 0, last = 0, before_last = 0;
    at++;
    for (size_t count = 0; *at != '"'; count++) {
        uint64_t number = 0;
        unsigned letter, bits = 0;
        do {
            if ((letter = (unsigned char)*at - '0') >= ALPHABET || bits == DIGIT_BITS * MOST_LETTERS)
                return NULL;
            if (*at++ == '\\' && *at++ != '\\')
                return NULL;
            number |= (uint64_t)(letter % CONTINUES) << bits;
            bits += DIGIT_BITS;
        } while (letter >= CONTINUES);
        number -= (uint64_t)(letter / SIGN) << bits;
        const uint64_t run = count > 2 ? number + before_last : number;
        sum += run;
        before_last = last;
        last = run;
    }
    *total = sum;
    return at + 1;
}

static const char *read_size(const char *at, int64_t size[2])
{
    for (int axis = 0; axis < 2; axis++)
        if (!(at = after_mark(at, axis ? ',' : '[')) || !(at = read_natural(at, size + axis)) || size[axis] > INT32_MAX)
            return NULL;
    return after_mark(at, ']');
}

/* An object of "size" and "counts" alone, whose runs cover its size. */
static const char *read_rle(const char *at, Row *row)
{
    int64_t size[2] = {0, 0};
    uint64_t total = 0;
    int has_size = 0, has_counts = 0;
    for (int member = 0; member < 2; member++) {
        const char *value;
        if (!(at = after_mark(at, member ? ',' : '{')))
            return NULL;
        if ((value = after_mark(AFTER_WORD(at, "\"size\""), ':')) && !has_size++)
            at = read_size(value, size);
        else if ((value = after_mark(AFTER_WORD(at, "\"counts\""), ':')) && !has_counts++)
            at = *value == '"' ? add_compressed_runs(value, &total) : add_listed_runs(value, &total);
        else
            return NULL;
    }
    if (!(at = after_mark(at, '}')) || total != (uint64_t)(size[0] * size[1]))
        return NULL;
    row->rle[0] = size[0];
    row->rle[1] = size[1];
    row->flags = (row->flags & ~NO_SEGMENTATION) | RLE;
    return at;
}

const char *read_segmentation(const char *at, Row *row)
{
    if (*at == '{')
        return read_rle(at, row);
    if (*at != '[')
        return AFTER_WORD(at, "null");
    const char *const end = after_mark(at + 1, ']');
    return end ? end : read_polygons(at, row);
}
