/* Soft-threshold AMP for the gate:
 *   cc -O2 -o solver examples/soft_threshold.c -lm && ampverify gate --command ./solver
 * Any argument makes it lose the first Onsager term.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_array(const char *directory, const char *name, const char *mode) {
    char path[8192];
    snprintf(path, sizeof path, "%s/%s.npy", directory, name);
    FILE *file = fopen(path, mode);
    if (!file) perror(path), exit(1);
    return file;
}

/* The gate writes float64 in row order, after a header whose length is in bytes 8 and 9. */
static double *read_array(const char *directory, const char *name, size_t *count) {
    FILE *file = open_array(directory, name, "rb");
    unsigned char preamble[10];
    if (fread(preamble, 1, 10, file) != 10) exit(1);
    long start = 10 + preamble[8] + 256 * preamble[9];
    fseek(file, 0, SEEK_END);
    *count = (ftell(file) - start) / sizeof(double);
    fseek(file, start, SEEK_SET);
    double *values = malloc(*count * sizeof(double));
    if (!values || fread(values, sizeof(double), *count, file) != *count) exit(1);
    fclose(file);
    return values;
}

static FILE *create_estimates_file(const char *directory, size_t row_count, size_t n) {
    char header[118];
    snprintf(header, sizeof header,
             "{'descr': '<f8', 'fortran_order': False, 'shape': (%zu, %zu), }", row_count, n);
    FILE *file = open_array(directory, "estimates", "wb");
    fwrite("\x93NUMPY\x01\x00\x76\x00", 1, 10, file);
    fprintf(file, "%-117s\n", header);
    return file;
}

static void solve(const char *directory, int faulty) {
    size_t m, entry_count, scalar_count;
    double *A = read_array(directory, "A", &entry_count), *y = read_array(directory, "y", &m);
    double *iterations = read_array(directory, "iterations", &scalar_count);
    size_t n = entry_count / m;
    double *x = calloc(n, sizeof(double)), *r = memcpy(malloc(m * sizeof *y), y, m * sizeof *y);
    FILE *estimates = create_estimates_file(directory, *iterations, n);

    for (size_t t = 0; t < *iterations; t++) {
        double energy = 0, support = 0;
        for (size_t i = 0; i < m; i++) {
            energy += r[i] * r[i];
            for (size_t j = 0; j < n; j++) x[j] += A[i * n + j] * r[i];
        }
        for (size_t j = 0; j < n; j++) {
            x[j] = copysign(fmax(fabs(x[j]) - 1.5 * sqrt(energy / m), 0), x[j]);
            support += x[j] != 0;
        }
        for (size_t i = 0; i < m; i++) {
            r[i] = y[i] + (faulty && t == 0 ? 0 : support / m * r[i]);
            for (size_t j = 0; j < n; j++) r[i] -= A[i * n + j] * x[j];
        }
        fwrite(x, sizeof(double), n, estimates);
    }
    fclose(estimates);
    free(A), free(y), free(iterations), free(x), free(r);
}

int main(int argc, char **argv) {
    char directory[4096];
    while (fgets(directory, sizeof directory, stdin)) {
        directory[strcspn(directory, "\n")] = 0;
        solve(directory, argc > 1);
        puts("done");
        fflush(stdout);
    }
    return 0;
}
