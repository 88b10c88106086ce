#include "kernel.h"

static PyMethodDef methods[] = {
    {"count_rows", count_rows, METH_VARARGS, "count_rows(inflated, width, height, depth) -> {sample: count}"},
    {"may_repeat", may_repeat, METH_VARARGS, "may_repeat(names, count) -> False if no two are equal"},
    {"read_voc", read_voc, METH_O, "read_voc(text) -> (names, numbers, size, folder) or None"},
    {"split_labels", split_labels, METH_VARARGS, "split_labels(lines, offset) -> (names, int64 ends, int32 labels) or None"},
    {"survey", survey, METH_VARARGS, "survey(folder_descriptor, names, with_headers, most_bytes) -> (eight int64 for each name, contents)"},
    {"tabulate_annotations", tabulate_annotations, METH_VARARGS, "tabulate_annotations(text) -> rows or None"},
    {NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_kernels", NULL, 0, methods};

PyMODINIT_FUNC PyInit__kernels(void)
{
    return PyModule_Create(&definition);
}
