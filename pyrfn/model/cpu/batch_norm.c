/* A batch norm with the ReLU before it, and the gates, shortcut and ReLU after it:
 *
 *     z = relu(x) - centre,    y = relu(scale·z + shift + shortcut),
 *
 * where either ReLU and the shortcut are optional. Maps are float32, (N, F, T, C), with channels in
 * multiples of PANEL. `centre` is (C), and the other tables are (N, C). A thread takes whole rows
 * of frames, and sums are returned for each row, (N, F, C), so no result depends on the threads.
 */
#include "maps.h"

typedef struct { long batch, bins, frames, channels, relu_before, relu_after, threads; } Size;

#define ROWS(row) TEAM SHARED EACH(row, size->batch * size->bins)

/* Each vector of a row, with its place in a map, in an (N, C) table, and among the row's sums. */
#define VECTORS(row) \
    const Size s = *size; /* a copy, which stores cannot be suspected of changing */ \
    long C = s.channels, instance = row / s.bins; \
    EACH(t, s.frames) \
    for (long c = 0, at = (row * s.frames + t) * C, table = instance * C, sum = row * C; c < C; \
         c += LANES, at += LANES, table += LANES, sum += LANES)

#define TABLES const float *x, const float *centre, const float *scale, const float *shift
#define Z (rectified(s.relu_before, AT(x + at)) - AT(centre + c))
#define ENTERING(z) (AT(scale + table) * z + plus(AT(shift + table), shortcut, at))

/* To compute again what entered the last ReLU is faster than to read what left it. */
#define PASSED(z) where((ENTERING(z) > 0) | -(int)!s.relu_after, AT(grad + at))

INLINE Floats plus(Floats value, const float *map, long at) {
    if (map) value += AT(map + at);
    return value;
}

INLINE Floats rectified(long wanted, Floats x) {
    if (wanted) x = where(~(x < 0), x); /* keeps a NaN */
    return x;
}

void moments(const Size *size, const float *x, const float *centre, float *sums, float *squares) {
    ROWS(row) {
        VECTORS(row) {
            Floats z = Z;
            AT(sums + sum) += z, AT(squares + sum) += z * z;
        }
    }
}

void normalise(const Size *size, TABLES, const float *shortcut, float *y) {
    ROWS(row) {
        VECTORS(row) AT(y + at) = rectified(s.relu_after, ENTERING(Z));
    }
}

void table_gradients(const Size *size, TABLES, const float *shortcut, const float *grad,
                     float *grad_scale, float *grad_shift, float *grad_shortcut) {
    ROWS(row) {
        VECTORS(row) {
            Floats z = Z, g = PASSED(z);
            AT(grad_scale + sum) += g * z, AT(grad_shift + sum) += g;
            if (shortcut) AT(grad_shortcut + at) = g;
        }
    }
}

/* The moments add slope·z + offset to z's gradient. */
void input_gradient(const Size *size, TABLES, const float *grad, const float *slope,
                    const float *offset, float *grad_x) {
    const float *const shortcut = NULL;
    ROWS(row) {
        VECTORS(row) {
            Floats z = Z, g = AT(scale + table) * PASSED(z);
            g += AT(slope + table) * z + AT(offset + table);
            if (s.relu_before) g = where(AT(x + at) > 0, g);
            AT(grad_x + at) = g;
        }
    }
}
