/* The arithmetic that keyword.c is built from: products, sparse sums and Fourier transforms. */
#include <stdint.h>
#include <string.h>

#ifndef __clang__ /* to keep a window's values for the next, GCC would put sums in memory */
#pragma GCC optimize("no-predictive-commoning")
#endif

#define INLINE static inline __attribute__((always_inline))
#define EACH(index, count) for (long index = 0; index < (count); index++)
#define UNROLLED _Pragma("GCC unroll 16")
#define AT(address) (*(Floats *)(address))
#define ALIGNED __attribute__((aligned(64)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

enum { LANES = 8, GROUP = 2 * LANES }; /* a group of maps fills a cache line */
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int Mask __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef struct { Floats half[2]; } Group;

INLINE Floats where(Mask condition, Floats values) { return (Floats)(condition & (Mask)values); }

/* ---- Dense products ---- */

typedef struct { const float *at; long row, column; } Left; /* strides, in floats */
typedef struct { float *at; long row; } Rows;
#define ROWS(at, row) ((Rows){(float *)(at), row})
#define NOTHING ROWS(0, 0)

/* Up to six rows of one group of columns, whose sums stay in twelve registers. */
INLINE void tile(long rows, long inner, Left a, Rows b, Rows plus, Rows out) {
    Floats sums[6][2];
    UNROLLED EACH(i, rows) UNROLLED EACH(h, 2)
        sums[i][h] = plus.at ? AT(plus.at + i * plus.row + h * LANES) : (Floats){0};
    _Pragma("GCC unroll 1") EACH(k, inner) {
        Floats low = AT(b.at + k * b.row), high = AT(b.at + k * b.row + LANES);
        UNROLLED EACH(i, rows) {
            float factor = a.at[i * a.row + k * a.column];
            sums[i][0] += factor * low, sums[i][1] += factor * high;
        }
    }
    UNROLLED EACH(i, rows) UNROLLED EACH(h, 2) AT(out.at + i * out.row + h * LANES) = sums[i][h];
}

INLINE Rows from(Rows m, long row, long column) {
    return ROWS(m.at ? m.at + row * m.row + column : 0, m.row);
}

/* out = a·b + plus. `rows` is a constant, which is cut into tiles of nearly equal heights. */
INLINE void product(long rows, long columns, long inner, Left a, Rows b, Rows plus, Rows out) {
    long tiles = (rows + 5) / 6, height = rows / tiles, taller = rows % tiles;
    for (long j = 0; j < columns; j += GROUP) {
#define TILE(height, i) \
    tile(height, inner, (Left){a.at + (i) * a.row, a.row, a.column}, from(b, 0, j), \
         from(plus, i, j), from(out, i, j))
        _Pragma("GCC unroll 1") EACH(n, taller) TILE(MIN(height + 1, 6), n * (height + 1));
        _Pragma("GCC unroll 1") EACH(n, tiles - taller)
            TILE(height, taller * (height + 1) + n * height);
    }
}

/* ---- Sparse sums ---- */

typedef struct { int offset; float weight; } Term;

/* out += Σ weight·table[offset ...], over `width` vectors. Half of them fit in the registers. */
INLINE void add_terms(long width, const float *table, const Term *terms, long count, float *out) {
    EACH(part, 2) {
        long first = part * width / 2 * LANES;
        Floats sums[10];
        UNROLLED EACH(v, width / 2) sums[v] = AT(out + first + v * LANES);
        EACH(n, count) {
            const float *row = table + first + terms[n].offset;
            UNROLLED EACH(v, width / 2) sums[v] += terms[n].weight * AT(row + v * LANES);
        }
        UNROLLED EACH(v, width / 2) AT(out + first + v * LANES) = sums[v];
    }
}

/* The values that are not zero, found with no branch to mispredict. Value n has offset n·row. */
INLINE long list_terms(const float *values, long step, long size, int row, Term *terms) {
    long count = 0;
    _Pragma("GCC unroll 4") EACH(n, size) {
        uint32_t bits;
        memcpy(&bits, values + n * step, 4);
        terms[count].offset = n * row, memcpy(&terms[count].weight, &bits, 4);
        count += bits != 0;
    }
    return count;
}

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Mask){__VA_ARGS__})
#endif

/* The sum of each of eight vectors. */
INLINE Floats totals(const Floats *vectors) {
    Floats v[8];
    UNROLLED EACH(n, 8) v[n] = vectors[n];
    UNROLLED EACH(n, 6) {
        Floats a = v[n < 4 ? 2 * n : 2 * n - 8], b = v[n < 4 ? 2 * n + 1 : 2 * n - 7];
        v[n % 4] = SHUFFLE(a, b, 0, 2, 8, 10, 4, 6, 12, 14) + SHUFFLE(a, b, 1, 3, 9, 11, 5, 7, 13, 15);
    }
    return SHUFFLE(v[0], v[1], 0, 1, 2, 3, 8, 9, 10, 11) + SHUFFLE(v[0], v[1], 4, 5, 6, 7, 12, 13, 14, 15);
}

/* Both sizes are multiples of 8. */
INLINE void transpose(long rows, long columns, Rows in, Rows out) {
    for (long i = 0; i < rows; i += 8) for (long j = 0; j < columns; j += 8) {
        Floats a[8], b[8];
        UNROLLED EACH(n, 8) a[n] = AT(from(in, i + n, j).at);
        UNROLLED EACH(n, 4) {
            b[2 * n] = SHUFFLE(a[2 * n], a[2 * n + 1], 0, 8, 1, 9, 4, 12, 5, 13);
            b[2 * n + 1] = SHUFFLE(a[2 * n], a[2 * n + 1], 2, 10, 3, 11, 6, 14, 7, 15);
        }
        UNROLLED EACH(n, 4) {
            long m = n / 2 * 4 + n % 2;
            a[2 * n] = SHUFFLE(b[m], b[m + 2], 0, 1, 8, 9, 4, 5, 12, 13);
            a[2 * n + 1] = SHUFFLE(b[m], b[m + 2], 2, 3, 10, 11, 6, 7, 14, 15);
        }
        UNROLLED EACH(n, 4) {
            AT(from(out, j + n, i).at) = SHUFFLE(a[n], a[n + 4], 0, 1, 2, 3, 8, 9, 10, 11);
            AT(from(out, j + n + 4, i).at) = SHUFFLE(a[n], a[n + 4], 4, 5, 6, 7, 12, 13, 14, 15);
        }
    }
}

/* ---- Fourier transforms of real sequences ----
 *
 * A sequence of `size` groups is padded with zeros to a circle of an even `length`. Its transform
 * has length/2 + 1 frequencies, each a cosine part and then a sine part. The places t, -t,
 * length/2 - t and length/2 + t share their cosines and sines but for the signs, so after adding
 * and subtracting them, four products of a sixteenth of the size are left.
 */
typedef struct {
    long size, length;
    const float *waves; /* (length/2 + 1, 2, length/4 + 1): cos and -sin */
} Circle;

#define QUARTER(circle) ((circle).length / 4 + 1)

/* The mirror image n of t, or -1 if that is padding or the same place as an earlier image. */
INLINE long image(Circle circle, long t, long n) {
    long half = circle.length / 2, place = n == 0 ? t : n == 1 ? 2 * half - t : n == 2 ? half - t : half + t;
    int repeats = (t == 0 && n % 2) || (2 * t == half && n >= 2);
    return repeats || place >= circle.size ? -1 : place;
}

/* Strides are in groups. */
INLINE void analyse(Circle circle, const Group *in, long step, Group *out, long out_step) {
    long Q = QUARTER(circle);
    Group folded[4][Q] ALIGNED; /* even frequencies' cosines and sines, then the odd ones' */
    _Pragma("GCC unroll 32") EACH(t, Q) UNROLLED EACH(h, 2) {
        Floats v[4];
        UNROLLED EACH(n, 4)
            v[n] = image(circle, t, n) < 0 ? (Floats){0} : in[image(circle, t, n) * step].half[h];
        Floats near = v[0] + v[1], far = v[3] + v[2], rise = v[0] - v[1], fall = v[3] - v[2];
        folded[0][t].half[h] = near + far, folded[1][t].half[h] = rise + fall;
        folded[2][t].half[h] = near - far, folded[3][t].half[h] = rise - fall;
    }
    UNROLLED EACH(odd, 2) for (long n = 2 * odd; n < 2 * odd + 2; n++)
        product((circle.length / 2 + 2 - odd) / 2, GROUP, Q, (Left){circle.waves + n * Q, 4 * Q, 1},
                ROWS(folded[n], GROUP), NOTHING, ROWS(out + n * out_step, 4 * out_step * GROUP));
}

/* The transpose of `analyse`, which is its inverse but for a factor at each frequency. */
INLINE void synthesise(Circle circle, const Group *in, long step, Group *out, long out_step) {
    long Q = QUARTER(circle);
    Group folded[4][Q] ALIGNED;
    _Pragma("GCC unroll 1") EACH(n, 4)
        product(Q, GROUP, (circle.length / 2 + 2 - n / 2) / 2, (Left){circle.waves + n * Q, 1, 4 * Q},
                ROWS(in + n * step, 4 * step * GROUP), NOTHING, ROWS(folded[n], GROUP));
    _Pragma("GCC unroll 32") EACH(t, Q) UNROLLED EACH(h, 2) {
        Floats even_cos = folded[0][t].half[h], even_sin = folded[1][t].half[h];
        Floats odd_cos = folded[2][t].half[h], odd_sin = folded[3][t].half[h];
        Floats near = even_cos + odd_cos, rise = even_sin + odd_sin;
        Floats far = even_cos - odd_cos, fall = even_sin - odd_sin;
        Floats v[4] = {near + rise, near - rise, far - fall, far + fall};
        UNROLLED EACH(n, 4)
            if (image(circle, t, n) >= 0) out[image(circle, t, n) * out_step].half[h] = v[n];
    }
}
