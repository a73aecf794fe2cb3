// A Python extension whose loop runs on the pool of the `keel` package.

#include <Python.h>
#include <keel.h>
#include <stdatomic.h>

typedef struct {
  long long count;
  atomic_llong total;
} Sum;

static int add_share(int task_id, keel_parallel_env* env, void* data) {
  Sum* sum = data;
  long long share = 0;
  for (long long i = task_id; i < sum->count; i += env->num_task) share += i * i;
  sum->total += share;
  return 0;
}

static PyObject* sum_below(PyObject* Py_UNUSED(module), PyObject* count) {
  Sum sum = {.count = PyLong_AsLongLong(count)};
  if (PyErr_Occurred()) return NULL;
  // The pool's threads may be running Python code that needs the global lock.
  PyThreadState* state = PyEval_SaveThread();
  const keel_status status = keel_parallel_launch(add_share, &sum, 0);
  PyEval_RestoreThread(state);
  if (status != KEEL_OK) return PyErr_Format(PyExc_RuntimeError, "%s", keel_last_error());
  return PyLong_FromLongLong(sum.total);
}

static PyMethodDef methods[] = {
    {"sum_below", sum_below, METH_O, "The sum of the squares of the numbers below this one."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "squares", .m_methods = methods};

PyMODINIT_FUNC PyInit_squares(void) { return PyModuleDef_Init(&definition); }
