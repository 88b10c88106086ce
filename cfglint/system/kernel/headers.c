/* Reads the size and fingerprint of a whole JPEG or PNG image without EXIF. See headers.py for every other image. */
#include "survey.h"

#include <string.h>

enum { TAIL = 64 };

typedef struct {
    int file;
    int64_t start, length, tail;
    uint8_t bytes[4096];
} Window;

/* The file's bytes from `offset`, valid until the next call; NULL if it doesn't have `count` of them.
 * A read near the end starts at the tail, so that the fingerprint needs none of its own.
 */
static const uint8_t *peek(Window *window, int64_t offset, int64_t count)
{
    if (offset < window->start || offset + count > window->start + window->length) {
        window->start = offset < window->tail ? offset : window->tail;
        window->length = pread(window->file, window->bytes, sizeof window->bytes, window->start);
    }
    return offset + count <= window->start + window->length ? window->bytes + (offset - window->start) : NULL;
}

static int holds(Window *window, int64_t offset, const char *expected, int64_t count)
{
    const uint8_t *bytes = offset < 0 ? NULL : peek(window, offset, count);
    return bytes && memcmp(bytes, expected, count) == 0;
}

static int64_t number(const uint8_t *bytes, int count)
{
    int64_t value = 0;
    while (count--)
        value = value << 8 | *bytes++;
    return value;
}

static int read_jpeg(Window *window, Row *row)
{
    const uint8_t *segment;
    for (int64_t at = 2; (segment = peek(window, at, 10)) && segment[0] == 0xFF; at += 2 + number(segment + 2, 2)) {
        const int marker = segment[1];
        if (marker == 0xDA)
            return row->channels <= 4 && holds(window, row->size - 2, "\xFF\xD9", 2);
        if (marker >= 0xC0 && marker <= 0xC2) {
            row->height = number(segment + 5, 2);
            row->width = number(segment + 7, 2);
            row->channels = segment[9];
            continue;
        }
        const int is_table = marker == 0xC4 || marker == 0xDB || marker == 0xDD;
        const int is_note = (marker >= 0xE0 && marker <= 0xEF) || marker == 0xFE;
        if (!(is_table || is_note) || memcmp(segment + 4, "Exif", 4) == 0)
            break;
    }
    return 0;
}

/* Of the PNG chunk at `at`. Only the header and a palette are checked, and they are short. */
static int checksum_holds(Window *window, int64_t at, int64_t length)
{
    const uint8_t *bytes = peek(window, at + 4, length + 8);
    if (!bytes)
        return 0;
    uint32_t sum = UINT32_MAX;
    for (int64_t i = 0; i < length + 4; i++) {
        sum ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xEDB88320 : 0);
    }
    return (uint32_t)~sum == number(bytes + length + 4, 4);
}

/* Writers cut the pixels into chunks of one length, so this tries where the last would start. */
static int64_t last_pixels(Window *window, int64_t first, int64_t length, int64_t size)
{
    const int64_t last = first + (size - 13 - first) / (length + 12) * (length + 12);
    return last > first && peek(window, last, 12) && holds(window, last + 4, "IDAT", 4) ? last : first;
}

static int read_png(Window *window, Row *row)
{
    static const int channels[] = {1, 0, 3, 1, 2, 0, 4};
    const uint8_t *chunk = peek(window, 16, 10);
    if (!chunk || chunk[9] > 6 || (chunk[0] | chunk[4]) & 0x80)
        return 0;
    row->width = number(chunk, 4);
    row->height = number(chunk + 4, 4);
    row->channels = channels[chunk[9]];
    int has_pixels = 0;
    for (int64_t at = 8; (chunk = peek(window, at, 12)) && chunk[4];) {
        const int64_t length = number(chunk, 4);
        if (length == 0 && memcmp(chunk + 4, "IEND", 4) == 0)
            return has_pixels;
        if (memcmp(chunk + 4, "eXIf", 4) == 0)
            break;
        if (!has_pixels && memcmp(chunk + 4, "IDAT", 4) == 0) {
            has_pixels = 1;
            at = last_pixels(window, at, length, row->size);
            continue;
        }
        if ((at == 8 || memcmp(chunk + 4, "PLTE", 4) == 0) && !checksum_holds(window, at, length))
            break;
        at += 12 + length;
    }
    return 0;
}

/* As in fingerprints.py. */
static int read_fingerprint(Window *window, Row *row)
{
    const uint8_t *tail = peek(window, window->tail, TAIL);
    if (!tail)
        return 0;
    uint64_t mixed = row->size;
    for (int at = 0; at < TAIL; at += 8) {
        uint64_t word;
        memcpy(&word, tail + at, sizeof word);
        mixed = (mixed ^ word) * 0x9E3779B97F4A7C15;
        mixed ^= mixed >> 32;
    }
    row->fingerprint = mixed >> 1 | 1;
    return 1;
}

void read_header(int file, Row *row)
{
    Window window;
    window.file = file;
    window.start = window.length = 0;
    window.tail = row->size > TAIL ? row->size - TAIL : 0;
    const int is_read = holds(&window, 0, "\xFF\xD8\xFF", 3)
                            ? read_jpeg(&window, row)
                            : holds(&window, 0, "\x89PNG\r\n\x1A\n\0\0\0\rIHDR", 16) && read_png(&window, row);
    if (!is_read || !row->width || !row->height || !read_fingerprint(&window, row))
        row->channels = 0;
}
