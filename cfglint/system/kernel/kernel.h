/* cfglint.system._kernels: optional fast paths. Python does all of the same work, more slowly, without them. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

PyObject *count_rows(PyObject *module, PyObject *arguments);
PyObject *may_repeat(PyObject *module, PyObject *arguments);
PyObject *read_voc(PyObject *module, PyObject *text);
PyObject *split_labels(PyObject *module, PyObject *arguments);
PyObject *survey(PyObject *module, PyObject *arguments);
PyObject *tabulate_annotations(PyObject *module, PyObject *arguments);
