/* Embeds Python to make plans, then replays them from its own threads, without the GIL.
 *
 *   cc host.c -I"$(python -c 'import erased; print(erased.get_include())')" \
 *      $(python3-config --includes --ldflags --embed) -pthread
 */
#include <Python.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "erased.h"

enum { THREADS = 4, LENGTH = 16, REPLAYS = 1000000 };

static const char *PLANNING =
    "import erased as er\n"
    "x = er.Layout('float64', (16,))\n"
    "capsule = er.FusedPlan([('add', 0, 1)], x, x).capsule()\n"
    "rows = er.ReducePlan('sum', er.Layout('float64', (None, None)), axes=1).capsule()\n";

static const ErasedPlan *plan, *row_sums;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#if ERASED_API_MINOR >= 2
/* One plan with free extents sums the rows of any matrix. Returns whether that went wrong. */
static int sum_rows(int64_t rows, int64_t columns) {
    char message[ERASED_MESSAGE_BYTES];
    int64_t shape[2] = {rows, columns};
    ErasedTensor input = row_sums->inputs[0];
    input.shape = shape, input.strides = NULL; /* dense, in C order */

    /* Binding tells the result's shape and the scratch, and takes the GIL if the shape is new. */
    const ErasedPlan *bound;
    if (row_sums->bind(row_sums, ERASED_API_VERSION, NULL, 1, &input, 1, &bound, message)) {
        fprintf(stderr, "%s\n", message);
        return 1;
    }
    ErasedTensor output = bound->outputs[0];
    double *matrix = malloc(rows * columns * sizeof(double));
    double *sums = malloc(output.shape[0] * sizeof(double));
    void *scratch = malloc(bound->scratch_bytes);
    for (int i = 0; i < rows * columns; i++) matrix[i] = i / columns;
    input.data = matrix, output.data = sums;
    int failed = bound->execute(bound, ERASED_API_VERSION, &output, 1, &input, 1, 1, scratch,
                                bound->scratch_bytes, message);
    for (int i = 0; i < rows; i++) failed |= sums[i] != i * columns;
    row_sums->release(row_sums, bound);
    free(matrix), free(sums), free(scratch);
    return failed;
}
#else
static int sum_rows(int64_t rows, int64_t columns) { return 0; }
#endif

/* Returns NULL if every replay gave the right answer. */
static void *replay(void *seed) {
    double a[LENGTH], b[LENGTH], sum[LENGTH];
    char message[ERASED_MESSAGE_BYTES];
    ErasedTensor output = plan->outputs[0], inputs[2] = {plan->inputs[0], plan->inputs[1]};
    output.data = sum, inputs[0].data = a, inputs[1].data = b;
    for (int i = 0; i < LENGTH; i++) a[i] = i, b[i] = *(int *)seed;
    for (int n = 0; n < REPLAYS; n++) {
        if (plan->execute(plan, ERASED_API_VERSION, &output, 1, inputs, 2, 1, NULL, 0, message)) {
            fprintf(stderr, "%s\n", message);
            return seed;
        }
        if (sum[n % LENGTH] != n % LENGTH + *(int *)seed) return seed;
    }
    return NULL;
}

/* Sums rows, with extents that are this thread's own, and then replays. */
static void *work(void *seed) {
    for (int rows = 1; rows < 50; rows++)
        if (sum_rows(rows, 1 + *(int *)seed)) return seed;
    return replay(seed);
}

int main(void) {
    Py_Initialize();
    if (PyRun_SimpleString(PLANNING)) return 1;
    PyObject *capsule = PyObject_GetAttrString(PyImport_AddModule("__main__"), "capsule");
    plan = PyCapsule_GetPointer(capsule, ERASED_CAPSULE_NAME);
    PyObject *rows = PyObject_GetAttrString(PyImport_AddModule("__main__"), "rows");
    row_sums = PyCapsule_GetPointer(rows, ERASED_CAPSULE_NAME);
    if (!plan || !row_sums || plan->version >> 16 != ERASED_API_MAJOR) return 1;
    PyThreadState *python = PyEval_SaveThread();

    int seeds[THREADS] = {0}, failed = 0;
    double start = seconds();
    failed |= replay(seeds) != NULL;
    printf("%.0f ns a replay\n", 1e9 * (seconds() - start) / REPLAYS);

    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
        seeds[t] = 100 * t;
        if (pthread_create(&threads[t], NULL, work, &seeds[t])) return 1;
    }
    for (int t = 0; t < THREADS; t++) {
        void *wrong;
        pthread_join(threads[t], &wrong);
        failed |= wrong != NULL;
    }
    puts(failed ? "a result was wrong" : "every thread got its own answer");

    PyEval_RestoreThread(python);
    Py_DECREF(capsule);
    Py_DECREF(rows);
    return Py_FinalizeEx() < 0 || failed;
}
