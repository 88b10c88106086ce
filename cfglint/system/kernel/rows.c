/* Undoes PNG's row filters and counts the samples of a one-channel image. See png.py, its only caller.
 *
 * Masks are mostly long runs, so every step moves a run at a time where it can.
 */
#include "kernel.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH };
enum { MARGIN = 2 }; /* Zero bytes before each row, which stand for the pixel left of its first. */
enum { LOOKAHEAD = 129 }; /* Bounds a search whose result may be cut short, so that the work stays linear. */

static uint64_t word(const uint8_t *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* How many of the first `size` bytes equal the first one. `size` is at least 1. */
static size_t run_length(const uint8_t *bytes, size_t size)
{
    const uint64_t repeated = bytes[0] * UINT64_C(0x0101010101010101);
    size_t length = 1;
    if (size == 1 || bytes[1] != bytes[0])
        return 1;
    for (; length + 32 <= size; length += 32) {
        const uint8_t *next = bytes + length;
        if ((word(next) ^ repeated) | (word(next + 8) ^ repeated) | (word(next + 16) ^ repeated) |
            (word(next + 24) ^ repeated))
            break;
    }
    while (length + 8 <= size && word(bytes + length) == repeated)
        length += 8;
    while (length < size && bytes[length] == bytes[0])
        length++;
    return length;
}

static int paeth(int left, int above, int corner)
{
    int to_left = abs(above - corner), to_above = abs(left - corner), to_corner = abs(left + above - 2 * corner);
    return to_left <= to_above && to_left <= to_corner ? left : to_above <= to_corner ? above : corner;
}

/* `step` is the bytes in a pixel, 1 or 2. Returns 0 if PNG has no such filter. */
static int unfilter(int filter, const uint8_t *stored, uint8_t *row, const uint8_t *above, size_t size, size_t step)
{
    const uint8_t *left = row - step, *corner = above - step;
    size_t i, length;
    switch (filter) {
    case FILTER_NONE:
        memcpy(row, stored, size);
        return 1;
    case FILTER_SUB:
        for (i = 0; i < size; i += length) {
            length = stored[i] == 0 && step == 1 ? run_length(stored + i, size - i) : 1;
            row[i] = (uint8_t)(stored[i] + left[i]);
            if (length > 1)
                memset(row + i, row[i], length);
        }
        return 1;
    case FILTER_UP:
        for (i = 0; i < size; i++)
            row[i] = (uint8_t)(stored[i] + above[i]);
        return 1;
    case FILTER_AVERAGE:
        for (i = 0; i < size; i++)
            row[i] = (uint8_t)(stored[i] + (left[i] + above[i]) / 2);
        return 1;
    case FILTER_PAETH:
        for (i = 0; i < size; i += length) {
            /* Where left equals corner the prediction is the byte above, and zeros keep it so. */
            if (stored[i] == 0 && left[i] == corner[i] && left[i + step - 1] == corner[i + step - 1]) {
                length = run_length(stored + i, size - i);
                memcpy(row + i, above + i, length);
            } else if (stored[i] == 0 && step == 1 && above[i] == corner[i]) {
                /* Under an even stretch the prediction is the byte to the left. */
                length = run_length(stored + i, run_length(above + i, Py_MIN(size - i, LOOKAHEAD)));
                memset(row + i, left[i], length);
            } else {
                length = 1;
                row[i] = (uint8_t)(stored[i] + paeth(left[i], above[i], corner[i]));
            }
        }
        return 1;
    default:
        return 0;
    }
}

static void count_row(const uint8_t *row, size_t width, size_t depth, uint64_t *counts)
{
    size_t i, length;
    if (depth == 16) {
        for (i = 0; i < width; i++)
            counts[row[2 * i] << 8 | row[2 * i + 1]]++;
        return;
    }
    const size_t whole_bytes = width * depth / 8, mask = ((size_t)1 << depth) - 1;
    for (i = 0; i < whole_bytes; i += length) {
        length = run_length(row + i, whole_bytes - i);
        for (size_t shift = 0; shift < 8; shift += depth)
            counts[row[i] >> shift & mask] += length;
    }
    for (size_t bits = depth; bits <= width * depth % 8; bits += depth)
        counts[row[whole_bytes] >> (8 - bits) & mask]++;
}

/* `rows` is zeroed room for two rows and their margins. */
static int count_image(const uint8_t *stored, size_t width, size_t height, size_t depth, uint8_t *rows, uint64_t *counts)
{
    const size_t size = (width * depth + 7) / 8;
    uint8_t *const slots[2] = {rows + MARGIN, rows + MARGIN + size + MARGIN};
    for (size_t y = 0; y < height; y++, stored += 1 + size) {
        if (!unfilter(stored[0], stored + 1, slots[y % 2], slots[1 - y % 2], size, depth == 16 ? 2 : 1))
            return 0;
        count_row(slots[y % 2], width, depth, counts);
    }
    return 1;
}

static PyObject *as_dict(const uint64_t *counts, size_t size)
{
    PyObject *dict = PyDict_New();
    for (size_t value = 0; dict && value < size; value++) {
        if (!counts[value])
            continue;
        PyObject *key = PyLong_FromSize_t(value), *count = PyLong_FromUnsignedLongLong(counts[value]);
        if (!key || !count || PyDict_SetItem(dict, key, count) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(key);
        Py_XDECREF(count);
    }
    return dict;
}

PyObject *count_rows(PyObject *module, PyObject *arguments)
{
    const char *stored;
    Py_ssize_t length;
    int width, height, depth, is_valid;
    if (!PyArg_ParseTuple(arguments, "y#iii", &stored, &length, &width, &height, &depth))
        return NULL;
    if (width < 1 || width > INT_MAX / 16 || height < 1 || depth < 1 || depth > 16 || (depth & (depth - 1)))
        return PyErr_Format(PyExc_ValueError, "no PNG is %d by %d with depth %d", width, height, depth);
    const size_t size = ((size_t)width * depth + 7) / 8, values = (size_t)1 << depth;
    if ((uint64_t)length != (uint64_t)height * (1 + size))
        return PyErr_Format(PyExc_ValueError, "%zd bytes don't make %d rows of %zu", length, height, 1 + size);

    PyObject *result;
    uint8_t *rows = calloc(2, MARGIN + size);
    uint64_t *counts = calloc(values, sizeof *counts);
    if (rows && counts) {
        Py_BEGIN_ALLOW_THREADS
        is_valid = count_image((const uint8_t *)stored, width, height, depth, rows, counts);
        Py_END_ALLOW_THREADS
        result = is_valid ? as_dict(counts, values) : PyErr_Format(PyExc_ValueError, "a row has an unknown filter");
    } else {
        result = PyErr_NoMemory();
    }
    free(rows);
    free(counts);
    return result;
}
