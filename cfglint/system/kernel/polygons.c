/* Finds the extent of polygons from their JSON, without making a float object of each number. See coco_polygons.py. */
#include "kernel.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* `count` is 0 for anything but a flat list of finite numbers. */
typedef struct {
    double count, low[2], high[2];
} Outline;

enum { MOST_DIGITS = 15, LONGEST_NUMBER = 400 };

static const double POWERS[MOST_DIGITS + 1] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                               1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

static int is_digit(char letter)
{
    return (unsigned char)(letter - '0') < 10;
}

static const char *after_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

/* Reads a number that has an exponent or many digits, as Python does. */
static const char *read_any_number(const char *start, double *value)
{
    const char *end = start;
    while (is_digit(*end) || (*end && strchr("+-.eE", *end)))
        end++;
    char text[LONGEST_NUMBER + 1] = {0};
    if (end - start > LONGEST_NUMBER)
        return NULL;
    memcpy(text, start, end - start);
    *value = PyOS_string_to_double(text, NULL, NULL);
    if (!PyErr_Occurred())
        return isfinite(*value) ? end : NULL;
    PyErr_Clear();
    return NULL;
}

/* Returns where the number ends, or NULL if there is none. Up to MOST_DIGITS, the division is exact enough. */
static const char *read_number(const char *start, double *value)
{
    const char *const first = start + (*start == '-'), *at = first;
    uint64_t digits = 0;
    while (is_digit(*at))
        digits = digits * 10 + (*at++ - '0');
    const char *const fraction = at + (*at == '.');
    if (at == first)
        return NULL;
    for (at = fraction; is_digit(*at); at++)
        digits = digits * 10 + (*at - '0');
    if (at - first > MOST_DIGITS || (*at | 0x20) == 'e')
        return read_any_number(start, value);
    *value = (first == start ? (int64_t)digits : -(int64_t)digits) / POWERS[at - fraction];
    return at;
}

/* The closing bracket stops every loop, so none needs the length. */
static Outline outline(const char *at, Py_ssize_t length)
{
    Outline found = {0, {INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
    const Outline none = found;
    if (length < 2 || at[0] != '[' || at[length - 1] != ']')
        return none;
    size_t count = 0;
    do {
        double value;
        if (!(at = read_number(after_space(at + 1), &value)))
            return none;
        const int axis = count++ % 2;
        found.low[axis] = Py_MIN(found.low[axis], value);
        found.high[axis] = Py_MAX(found.high[axis], value);
        at = after_space(at);
    } while (*at == ',');
    found.count = count;
    return *at == ']' ? found : none;
}

PyObject *outline_polygons(PyObject *module, PyObject *texts)
{
    if (!PyList_Check(texts))
        return PyErr_Format(PyExc_TypeError, "the polygons must be in a list");
    const Py_ssize_t count = PyList_GET_SIZE(texts);
    PyObject *table = PyByteArray_FromStringAndSize(NULL, count * sizeof(Outline));
    for (Py_ssize_t i = 0; table && i < count; i++) {
        Py_buffer text;
        PyObject *item = PyList_GetItem(texts, i);
        if (!item || PyObject_GetBuffer(item, &text, PyBUF_SIMPLE)) {
            Py_DECREF(table);
            return NULL;
        }
        const Outline found = outline(text.buf, text.len);
        memcpy(PyByteArray_AS_STRING(table) + i * sizeof found, &found, sizeof found);
        PyBuffer_Release(&text);
    }
    return table;
}
