/* A host that lends its OpenMP threads and its memory, so that a replay has neither of its own.
 *
 *   cc openmp.c -I"$(python -c 'import erased; print(erased.get_include())')" \
 *      $(python3-config --includes --ldflags --embed) -fopenmp
 */
#include <Python.h>

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "erased.h"

enum { BATCHES = 4, ROWS = 512, COLUMNS = 256 };

static const char *PLANNING =
    "import numpy as np, erased as er\n"
    "def softmax(x):\n"
    "    e = np.exp(x - x.max(1, keepdims=True))\n"
    "    return e / e.sum(1, keepdims=True)\n"
    "x = er.Layout('float32', (512, 256))\n"
    "capsule = er.trace(softmax, x).compile(x).capsule()\n";

static float scores[BATCHES][ROWS][COLUMNS], chances[BATCHES][ROWS][COLUMNS];

static void run_on_openmp(void *self, ErasedTask task, void *argument, int32_t count) {
#pragma omp parallel for schedule(static, 1)
    for (int32_t k = 0; k < count; k++) task(argument, k);
}

/* Returns how many rows are wrong. */
static int softmax(const ErasedPlan *plan, const ErasedPool *pool, int batch, void *scratch) {
    char message[ERASED_MESSAGE_BYTES];
    ErasedTensor output = plan->outputs[0], input = plan->inputs[0];
    output.data = memset(chances[batch], 0, sizeof chances[batch]), input.data = scores[batch];
    if (plan->execute_on(plan, ERASED_API_VERSION, &output, 1, &input, 1, pool, scratch,
                         plan->scratch_for(plan, pool->threads), message))
        fprintf(stderr, "%s\n", message);
    int wrong = 0;
    for (int row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int column = 0; column < COLUMNS; column++) sum += chances[batch][row][column];
        wrong += !(fabs(sum - 1) < 1e-5);
    }
    return wrong;
}

int main(void) {
    Py_Initialize();
    if (PyRun_SimpleString(PLANNING)) return 1;
    PyObject *capsule = PyObject_GetAttrString(PyImport_AddModule("__main__"), "capsule");
    const ErasedPlan *plan = PyCapsule_GetPointer(capsule, ERASED_CAPSULE_NAME);
    if (!plan || plan->version >> 16 != ERASED_API_MAJOR || plan->version < ERASED_API_VERSION)
        return 1;

    ErasedPool pool = {NULL, omp_get_max_threads(), run_on_openmp};
    size_t bytes = plan->scratch_for(plan, pool.threads);
    char *scratch = malloc(BATCHES * bytes); /* calls that run at once need one each */
    if (!scratch) return 1;
    for (int batch = 0; batch < BATCHES; batch++)
        for (int row = 0; row < ROWS; row++)
            for (int column = 0; column < COLUMNS; column++)
                scores[batch][row][column] = (float)(rand() % 100) / 10;

    /* One call on all the threads, and then calls from inside the pool's own tasks. */
    int wrong = softmax(plan, &pool, 0, scratch);
#pragma omp parallel for reduction(+ : wrong)
    for (int batch = 0; batch < BATCHES; batch++)
        wrong += softmax(plan, &pool, batch, scratch + batch * bytes);
    puts(wrong ? "a row was wrong" : "all rows sum to 1");

    free(scratch);
    Py_DECREF(capsule);
    return Py_FinalizeEx() < 0 || wrong;
}
