/* Turns a JSON list of COCO annotations into a table, and marks the rows that Python must judge. See tables.py. */
#include "coco.h"

#include <math.h>

/* Those before ISCROWD are needed. */
typedef enum { ID, IMAGE_ID, CATEGORY_ID, BBOX, AREA, ISCROWD, IGNORED, SEGMENTATION, OTHER } Field;
enum { NEEDED = (1 << ISCROWD) - 1, FIRST_ROOM = 512, BOX_SLACK = 1 };

static Field field_of(const char *key, size_t length)
{
#define IS(name) (length == sizeof name + 1 && !memcmp(key + 1, name, sizeof name - 1))
    if (IS("id"))
        return ID;
    if (IS("image_id"))
        return IMAGE_ID;
    if (IS("category_id"))
        return CATEGORY_ID;
    if (IS("bbox"))
        return BBOX;
    if (IS("area"))
        return AREA;
    if (IS("iscrowd"))
        return ISCROWD;
    if (IS("ignore"))
        return IGNORED;
    return IS("segmentation") ? SEGMENTATION : OTHER;
}

/* Whether a key has an escape from \u0000 to \u007f, with which it could spell one of those names. */
static int may_hide_field(const char *key, const char *end)
{
    for (; key < end; key++)
        if (*key == '\\' && !strncmp(key + 1, "u00", 3) && key[4] < '8')
            return 1;
    return 0;
}

static const char *read_box(const char *at, double box[4])
{
    for (int side = 0; side < 4; side++)
        if (!(at = after_mark(at, side ? ',' : '[')) || !(at = read_number(at, box + side)))
            return NULL;
    return after_mark(at, ']');
}

/* A number or a boolean, which sets `flag` if it is true and clears `unsaid` either way, or else null. */
static const char *read_switch(const char *at, Row *row, int flag, int unsaid)
{
    double value = *at == 't';
    if (*at == 'n')
        return AFTER_WORD(at, "null");
    at = *at == 't' ? AFTER_WORD(at, "true") : *at == 'f' ? AFTER_WORD(at, "false") : read_number(at, &value);
    row->flags = (row->flags & ~unsaid) | (value ? flag : 0);
    return at;
}

/* NULL if the value isn't plain, or the field isn't wanted. */
static const char *read_field(const char *at, Field field, Row *row)
{
    switch (field) {
    case ID:
        return read_natural(at, &row->id);
    case IMAGE_ID:
        return read_natural(at, &row->image_id);
    case CATEGORY_ID:
        return read_natural(at, &row->category_id);
    case BBOX:
        return read_box(at, row->bbox);
    case AREA:
        return read_number(at, &row->area);
    case ISCROWD:
        return read_switch(at, row, CROWD, CROWD_UNSAID);
    case IGNORED:
        return read_switch(at, row, IGNORE, 0);
    case SEGMENTATION:
        return read_segmentation(at, row);
    default:
        return NULL;
    }
}

/* Whether the polygons reach outside the box. Only then can `miss_boxes` in polygons.py find fault with them. */
static int leaves_box(const Row *row)
{
    int leaves = 0;
    for (int axis = 0; axis < 2; axis++) {
        const double start = row->bbox[axis], end = start + row->bbox[axis + 2];
        leaves |= row->extent[axis] < start - BOX_SLACK || row->extent[axis + 2] > end + BOX_SLACK;
    }
    return leaves;
}

/* NULL unless it is an object in which each field is named plainly, and once. */
static const char *read_annotation(const char *at, Row *row)
{
    unsigned seen = 0, unread = 0;
    *row = (Row){.extent = {NAN, NAN, NAN, NAN}, .rle = {-1, -1}, .flags = NO_SEGMENTATION | CROWD_UNSAID};
    if (!(at = after_mark(at, '{')))
        return NULL;
    for (int is_first = 1; *at != '}'; is_first = 0) {
        const char *const key = is_first ? at : after_mark(at, ',');
        const char *const key_end = key ? skip_string(key) : NULL, *const value = after_mark(key_end, ':');
        if (!value)
            return NULL;
        const Field field = field_of(key, key_end - key);
        const unsigned bit = field == OTHER ? 0 : 1u << field;
        if (seen & bit || (field == OTHER && may_hide_field(key, key_end)))
            return NULL;
        seen |= bit;
        if (!(at = read_field(value, field, row))) {
            unread |= bit;
            if (!(at = skip_value(value, 0)))
                return NULL;
        }
        at = after_space(at);
    }
    row->is_plain = !unread && (seen & NEEDED) == NEEDED && !leaves_box(row);
    row->is_mask_plain = !(unread & 1u << SEGMENTATION);
    return at + 1;
}

/* The table; None unless the text is a list of one such object or more, in JSON that json.h steps over. */
static PyObject *table_of(const char *text, Py_ssize_t length)
{
    PyObject *table = PyByteArray_FromStringAndSize(NULL, 0);
    Py_ssize_t size = 0;
    const char *at = after_mark(text, '[');
    while (table && at) {
        Row row;
        const char *const end = read_annotation(at, &row);
        if (!end)
            break;
        row.start = at - text;
        row.end = end - text;
        if (size == PyByteArray_GET_SIZE(table) && PyByteArray_Resize(table, 2 * size + FIRST_ROOM * sizeof row))
            break;
        memcpy(PyByteArray_AS_STRING(table) + size, &row, sizeof row);
        size += sizeof row;
        if (!(at = after_mark(end, ',')) && after_mark(end, ']') == text + length && !PyByteArray_Resize(table, size))
            return table;
    }
    Py_XDECREF(table);
    return PyErr_Occurred() ? NULL : Py_BuildValue("");
}

PyObject *tabulate_annotations(PyObject *module, PyObject *arguments)
{
    const char *text;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "y#", &text, &length))
        return NULL;
    if (length > INT32_MAX)
        Py_RETURN_NONE;
    char *padded = PyMem_Malloc(length + PADDING);
    if (!padded)
        return PyErr_NoMemory();
    memcpy(padded, text, length);
    memset(padded + length, 0, PADDING);
    PyObject *table = table_of(padded, length);
    PyMem_Free(padded);
    return table;
}
