/* Reads a plain, faultless Pascal VOC file. See xml_file.py, which reads every other and words each fault.
 *
 * Plain XML has only elements and text: no comment, entity, CDATA or namespace, and at most one attribute in a tag.
 * Every function returns 0 to decline. The text ends with a zero byte, which no step passes.
 */
#include "kernel.h"

#include <string.h>
#include <strings.h>

enum { DEEPEST = 16, MOST_ELEMENTS = 2048, MOST_DIGITS = 9, NONE = -1 };

typedef struct {
    const char *start;
    size_t length;
} Span;

/* `text` is what comes before the first child. An element's descendants follow it, up to `end`. */
typedef struct {
    Span tag, text;
    int end;
} Element;

typedef struct {
    const char *at;
    int count;
    Element elements[MOST_ELEMENTS];
} Tree;

static int is_space(char letter)
{
    return letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r';
}

static int is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static int starts_name(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_';
}

static int equals(Span span, const char *word)
{
    return span.length == strlen(word) && memcmp(span.start, word, span.length) == 0;
}

static int take(Tree *tree, char letter)
{
    const int is_there = *tree->at == letter;
    tree->at += is_there;
    return is_there;
}

static void take_spaces(Tree *tree)
{
    while (is_space(*tree->at))
        tree->at++;
}

static Span take_name(Tree *tree)
{
    const char *start = tree->at;
    while (starts_name(*tree->at) || (tree->at > start && (is_digit(*tree->at) || *tree->at == '-')))
        tree->at++;
    return (Span){start, tree->at - start};
}

/* Up to `end`, or to whatever isn't plain. XML forbids U+FFFE and U+FFFF, which start as their neighbours do. */
static Span take_text(Tree *tree, char end)
{
    const char *start = tree->at;
    for (char letter; (letter = *tree->at) != end; tree->at++) {
        const int is_control = (unsigned char)letter < ' ' && !is_space(letter);
        if (is_control || letter == '<' || letter == '>' || letter == '&' || (letter == '\xEF' && tree->at[1] == '\xBF'))
            break;
    }
    return (Span){start, tree->at - start};
}

static int take_any_attribute(Tree *tree)
{
    take_spaces(tree);
    const Span name = take_name(tree);
    if (!name.length)
        return 1;
    if (equals(name, "xmlns") || !take(tree, '=') || !take(tree, '"'))
        return 0;
    take_text(tree, '"');
    return take(tree, '"');
}

/* `depth` is 0 for the root. An object anywhere but under the root, or in another case, is one that loaders miss. */
static int take_element(Tree *tree, int depth)
{
    if (depth > DEEPEST || tree->count == MOST_ELEMENTS || !take(tree, '<'))
        return 0;
    Element *element = &tree->elements[tree->count++];
    const Span tag = element->tag = take_name(tree);
    const int is_object = tag.length == strlen("object") && strncasecmp(tag.start, "object", tag.length) == 0;
    if (!tag.length || (is_object && !(depth == 1 && equals(tag, "object"))) || !take_any_attribute(tree))
        return 0;
    element->text = (Span){tree->at, 0};
    if (!take(tree, '/')) {
        if (!take(tree, '>'))
            return 0;
        element->text = take_text(tree, '<');
        while (strncmp(tree->at, "</", 2) != 0) {
            if (!take_element(tree, depth + 1))
                return 0;
            take_text(tree, '<');
        }
        tree->at += 2;
        const Span closing = take_name(tree);
        if (closing.length != tag.length || memcmp(closing.start, tag.start, tag.length) != 0)
            return 0;
    }
    element->end = tree->count;
    return take(tree, '>');
}

/* The first child with this tag, or NONE. The parent may be NONE. */
static int child(const Tree *tree, int parent, const char *tag)
{
    if (parent == NONE)
        return NONE;
    for (int at = parent + 1; at < tree->elements[parent].end; at = tree->elements[at].end)
        if (equals(tree->elements[at].tag, tag))
            return at;
    return NONE;
}

/* A fraction is dropped, unless it is so near 1 that Python's float might round it up. */
static int read_number(const Tree *tree, int element, int may_have_fraction, long *number)
{
    if (element == NONE)
        return 0;
    const Span text = tree->elements[element].text;
    const int is_negative = *text.start == '-';
    const char *const first = text.start + is_negative, *at = first;
    for (*number = 0; is_digit(*at) && at - first < MOST_DIGITS; at++)
        *number = *number * 10 + (is_negative ? '0' - *at : *at - '0');
    if (at == first)
        return 0;
    if (may_have_fraction && *at == '.' && strncmp(at, ".999999", strlen(".999999")) != 0)
        for (at++; is_digit(*at);)
            at++;
    return at == text.start + text.length;
}

/* NULL, with no exception, for a text whose line ends XML would change. */
static PyObject *text_of(const Tree *tree, int element)
{
    const Span text = tree->elements[element].text;
    return memchr(text.start, '\r', text.length) ? NULL : PyUnicode_FromStringAndSize(text.start, text.length);
}

/* Takes over the reference to `item`, which may be NULL. */
static int append(PyObject *list, PyObject *item)
{
    const int is_added = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return is_added;
}

static int read_object(const Tree *tree, int object, PyObject *names, PyObject *numbers)
{
    static const char *const corners[] = {"xmin", "ymin", "xmax", "ymax"};
    const int name = child(tree, object, "name"), box = child(tree, object, "bndbox");
    const int difficult = child(tree, object, "difficult");
    long number;
    if (name == NONE || !append(names, text_of(tree, name)))
        return 0;
    for (int i = 0; i < 4; i++)
        if (!read_number(tree, child(tree, box, corners[i]), 1, &number) || !append(numbers, PyLong_FromLong(number)))
            return 0;
    number = 0;
    return (difficult == NONE || read_number(tree, difficult, 0, &number)) && append(numbers, PyLong_FromLong(number));
}

/* NULL to decline, or with an exception. */
static PyObject *fields_of(const Tree *tree, PyObject *names, PyObject *numbers)
{
    const int size = child(tree, 0, "size"), folder = child(tree, 0, "folder");
    long width, height;
    if (!read_number(tree, child(tree, size, "width"), 0, &width) ||
        !read_number(tree, child(tree, size, "height"), 0, &height))
        return NULL;
    for (int at = 1; at < tree->count; at = tree->elements[at].end)
        if (equals(tree->elements[at].tag, "object") && !read_object(tree, at, names, numbers))
            return NULL;
    PyObject *place = folder == NONE ? Py_BuildValue("") : text_of(tree, folder);
    return place ? Py_BuildValue("OO(ll)N", names, numbers, width, height, place) : NULL;
}

PyObject *read_voc(PyObject *module, PyObject *text)
{
    Tree tree;
    Py_ssize_t length;
    const char *const start = tree.at = PyUnicode_AsUTF8AndSize(text, &length);
    if (!start)
        return NULL;
    tree.count = 0;
    take_spaces(&tree);
    if (!take_element(&tree, 0))
        Py_RETURN_NONE;
    take_spaces(&tree);
    if (tree.at != start + length)
        Py_RETURN_NONE;
    PyObject *names = PyList_New(0), *numbers = PyList_New(0);
    PyObject *fields = names && numbers ? fields_of(&tree, names, numbers) : NULL;
    Py_XDECREF(names);
    Py_XDECREF(numbers);
    return fields || PyErr_Occurred() ? fields : Py_BuildValue("");
}
