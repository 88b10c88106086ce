/* Splits the plain lines of a label list, and declines any other. See label_list.py, which reads every kind. */
#include "kernel.h"

#include <stdint.h>
#include <string.h>

enum { MOST_DIGITS = 9, FETCHED_TOGETHER = 64 };

/* Where the name ends, if the line is a name that ends in a letter, one space and digits. Else NULL.
 * The name must start with visible ASCII, since Python strips much that lies outside it. */
static const char *split_line(const char *start, const char *end, int32_t *label)
{
    if (end > start && end[-1] == '\r')
        end--;
    const char *digits = end;
    while (digits > start && Py_ISDIGIT(digits[-1]))
        digits--;
    if (digits == end || end - digits > MOST_DIGITS || digits - start < 2 || (signed char)*start <= ' ')
        return NULL;
    if (digits[-1] != ' ' || !Py_ISALPHA(digits[-2]) || memchr(start, '\r', digits - start))
        return NULL;
    *label = 0;
    for (const char *digit = digits; digit < end; digit++)
        *label = *label * 10 + (*digit - '0');
    return digits - 1;
}

/* Returns the names with a zero byte after each, where each ends (counting from `offset`), and the labels. */
PyObject *split_labels(PyObject *module, PyObject *arguments)
{
    const char *line;
    Py_ssize_t length, offset, count = 0, written = 0;
    if (!PyArg_ParseTuple(arguments, "y#n", &line, &length, &offset))
        return NULL;
    const char *const stop = line + length;
    const Py_ssize_t most_lines = length / 4 + 1; /* Three bytes and a line feed, which the last may lack. */
    char *names = PyMem_Malloc(length);
    int32_t *labels = PyMem_New(int32_t, most_lines);
    int64_t *ends = PyMem_New(int64_t, most_lines);
    const int has_memory = names && labels && ends;
    int is_plain = has_memory && !memchr(line, 0, length);
    for (; is_plain && line < stop; count++) {
        const char *feed = memchr(line, '\n', stop - line);
        const char *name_end = split_line(line, feed ? feed : stop, labels + count);
        if ((is_plain = name_end != NULL)) {
            memcpy(names + written, line, name_end - line);
            written += name_end - line;
            names[written++] = 0;
            ends[count] = offset + written;
            line = feed ? feed + 1 : stop;
        }
    }
    PyObject *result = is_plain ? Py_BuildValue("y#y#y#", names, written, ends, count * 8, labels, count * 4)
                       : has_memory ? Py_BuildValue("")
                                    : PyErr_NoMemory();
    PyMem_Free(names);
    PyMem_Free(labels);
    PyMem_Free(ends);
    return result;
}

static uint64_t hash(const char *bytes, Py_ssize_t length)
{
    uint64_t value = length;
    for (Py_ssize_t at = 0; at < length; at += 8) {
        uint64_t word = 0;
        if (length < 8)
            memcpy(&word, bytes, length);
        else
            memcpy(&word, bytes + Py_MIN(at, length - 8), 8);
        value = (value ^ word) * 0x9E3779B97F4A7C15u;
        value ^= value >> 32;
    }
    return value;
}

/* Adds a hash to a table with room to spare, and tells whether it was there. */
static int add(uint32_t *table, size_t last_slot, uint64_t value)
{
    const uint32_t mark = value >> 32 | 1;
    size_t slot = value & last_slot;
    while (table[slot] && table[slot] != mark)
        slot = (slot + 1) & last_slot;
    const int is_seen = table[slot] == mark;
    table[slot] = mark;
    return is_seen;
}

/* Each of `names` ends with a zero byte. Only hashes are compared, so a list is now and then suspected wrongly. */
PyObject *may_repeat(PyObject *module, PyObject *arguments)
{
    Py_buffer names;
    unsigned long left;
    if (!PyArg_ParseTuple(arguments, "y*k", &names, &left))
        return NULL;
    size_t last_slot = 1;
    while (last_slot < Py_MIN(left, (size_t)names.len) * 3 / 2)
        last_slot = last_slot * 2 + 1;
    uint32_t *table = PyMem_Calloc(last_slot + 1, sizeof *table);
    const char *name = names.buf, *const stop = name + names.len, *end;
    int is_seen = 0;
    for (int count = FETCHED_TOGETHER; table && !is_seen && count == FETCHED_TOGETHER;) {
        uint64_t values[FETCHED_TOGETHER];
        for (count = 0; count < FETCHED_TOGETHER && left && (end = memchr(name, 0, stop - name)); count++, left--) {
            values[count] = hash(name, end - name);
            __builtin_prefetch(table + (values[count] & last_slot), 1);
            name = end + 1;
        }
        for (int i = 0; i < count; i++)
            is_seen |= add(table, last_slot, values[i]);
    }
    PyObject *result = table ? PyBool_FromLong(is_seen) : PyErr_NoMemory();
    PyMem_Free(table);
    PyBuffer_Release(&names);
    return result;
}
