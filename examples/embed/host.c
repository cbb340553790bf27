/* Embeds Python to make a plan, then replays it from its own threads, without the GIL.
 *
 *   cc host.c -I"$(python -c 'import erased; print(erased.get_include())')" \
 *      $(python3-config --includes --ldflags --embed) -pthread
 */
#include <Python.h>

#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "erased.h"

enum { THREADS = 4, LENGTH = 16, REPLAYS = 1000000 };

static const char *PLANNING =
    "import erased as er\n"
    "x = er.Layout('float64', (16,))\n"
    "capsule = er.FusedPlan([('add', 0, 1)], x, x).capsule()\n";

static const ErasedPlan *plan;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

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

int main(void) {
    Py_Initialize();
    if (PyRun_SimpleString(PLANNING)) return 1;
    PyObject *capsule = PyObject_GetAttrString(PyImport_AddModule("__main__"), "capsule");
    plan = PyCapsule_GetPointer(capsule, ERASED_CAPSULE_NAME);
    if (!plan || plan->version >> 16 != ERASED_API_MAJOR) return 1;
    PyThreadState *python = PyEval_SaveThread();

    int seeds[THREADS] = {0}, failed = 0;
    double start = seconds();
    failed |= replay(seeds) != NULL;
    printf("%.0f ns a replay\n", 1e9 * (seconds() - start) / REPLAYS);

    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
        seeds[t] = 100 * t;
        if (pthread_create(&threads[t], NULL, replay, &seeds[t])) return 1;
    }
    for (int t = 0; t < THREADS; t++) {
        void *wrong;
        pthread_join(threads[t], &wrong);
        failed |= wrong != NULL;
    }
    puts(failed ? "a result was wrong" : "every thread got its own answer");

    PyEval_RestoreThread(python);
    Py_DECREF(capsule);
    return Py_FinalizeEx() < 0 || failed;
}
