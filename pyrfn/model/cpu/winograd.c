/* A 3×3 convolution by Winograd's F(5×5, 3×3) (Lavin and Gray, 2016): 49 products in place of 225.
 *
 * A tile of outputs is Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, for a kernel g and the 7×7 inputs d around it.
 * The sum over channels is then one matrix product at each of the 49 points. Five divides the
 * heights that 40 bins lead to.
 *
 * Maps are float32, (N, F, T, C), with channels in multiples of PANEL. Threads share the tiles or
 * the points of a batch, so no result depends on their number.
 */
#include "maps.h"

enum { TAPS = 3, TILE = 5, SPAN = TILE + TAPS - 1, POINTS = SPAN * SPAN };
enum { WIDE = PANEL / LANES, ROWS = WIDE == 1 ? 12 : 6 }; /* a product's sums, all in registers */

/* Polynomials are evaluated at ±1/4, ±3/4, ±7/4 and infinity. That rounds a third less than the
 * usual 0, ±1/2, ±1 and 2. A point p has a row in each matrix, and Q and R are the squares of the
 * other points. Bᵀ has the coefficients of the polynomial that vanishes at all points but p. */
#define S1 (1. / 16)
#define S2 (9. / 16)
#define S3 (49. / 16)
#define FINITE(ROW) ROW(.25, S2, S3), ROW(-.25, S2, S3), ROW(.75, S1, S3), ROW(-.75, S1, S3), \
                    ROW(1.75, S1, S2), ROW(-1.75, S1, S2)
#define VALUE(p, Q, R) (2 * p * (p * p - Q) * (p * p - R)) /* that polynomial's value at p */
#define A_ROW(p, Q, R) {1, p, p * p, p * p * p, p * p * p * p}
#define G_ROW(p, Q, R) {1 / VALUE(p, Q, R), p / VALUE(p, Q, R), p * p / VALUE(p, Q, R)}
#define BT_ROW(p, Q, R) {p * Q * R, Q * R, -(Q + R) * p, -(Q + R), p, 1}

typedef const float Matrix[SPAN][SPAN];
static Matrix A = {FINITE(A_ROW), {0, 0, 0, 0, 1}};
static Matrix G = {FINITE(G_ROW), {0, 0, 1}};
static Matrix BT = {
    FINITE(BT_ROW), {-S1 * S2 * S3, 0, S1 * S2 + S1 * S3 + S2 * S3, 0, -(S1 + S2 + S3), 0, 1}};

typedef struct { long batch, bins, frames, inputs, outputs, tiles_at_once, threads; } Size;

/* A square of positions, each with its channels. Unless it is whole, bits tell what exists. */
typedef struct { float *at; long row, column, whole, rows, columns; } Square;
#define HAS(square, i, j) (square.whole || (square.rows >> i & 1 && square.columns >> j & 1))
#define OF(square, i, j) AT(square.at + (i * square.row + j * square.column + c))

/* Row i of m times a column. Once inlined, m's zeros cost nothing. */
INLINE Floats dot(Matrix m, int transposed, long i, const Floats *column, long length) {
    Floats sum = -(Floats){0}; /* adding to -0, unlike 0, can be optimised away */
    UNROLLED(j, length) {
        float factor = transposed ? m[j][i] : m[i][j];
        if (factor) sum += factor * column[j];
    }
    return sum;
}

/* to = m·from·mᵀ in each channel. m takes `side` values to SPAN, and mᵀ takes them back. */
INLINE void transform(Matrix m, int back, long side, Square from, Square to, long channels) {
    long ins = back ? SPAN : side, outs = back ? side : SPAN;
    for (long c = 0; c < channels; c += LANES) {
        Floats row[SPAN], half[SPAN][SPAN];
        EACH(i, ins) {
            UNROLLED(j, ins) row[j] = (Floats){0};
            UNROLLED(j, ins) if (HAS(from, i, j)) row[j] = OF(from, i, j);
            UNROLLED(j, outs) half[j][i] = dot(m, back, j, row, ins);
        }
        EACH(j, outs) {
            UNROLLED(i, ins) row[i] = half[j][i];
            UNROLLED(i, outs) if (HAS(to, i, j)) OF(to, i, j) = dot(m, back, i, row, ins);
        }
    }
}

INLINE Square spaced(float *at, long side, long step) { return (Square){at, side * step, step, 1}; }

static inline long tiles_in(long length) { return (length + TILE - 1) / TILE; }

static inline long existing(long first, long length) {
    return (1 << smaller(length - first, SPAN)) - (first < 0 ? 2 : 1);
}

/* A tile of a map, with a margin of 0 or 1 around it. */
INLINE Square tile_of(const Size *size, float *map, long channels, long tile, long margin) {
    long F = size->bins, T = size->frames, across = tiles_in(T), down = tiles_in(F);
    long f = tile / across % down * TILE - margin, t = tile % across * TILE - margin;
    float *corner = map + ((tile / across / down * F + f) * T + t) * channels;
    return (Square){corner, T * channels, channels, 0, existing(f, F), existing(t, T)};
}

typedef struct { float *at; long row, column; } Strided;

/* `rows` × PANEL values of c = a·b, or of c += a·b. The columns of b and c are adjacent. */
INLINE void multiply_rows(long rows, long depth, Strided a, Strided b, Strided c, int adds) {
    Floats sums[ROWS][WIDE];
    UNROLLED(i, rows) UNROLLED(j, WIDE) sums[i][j] = (Floats){0};
    EACH(k, depth) UNROLLED(i, rows) UNROLLED(j, WIDE)
        sums[i][j] += a.at[i * a.row + k * a.column] * AT(b.at + k * b.row + j * LANES);
    if (adds) UNROLLED(i, rows) UNROLLED(j, WIDE) sums[i][j] += AT(c.at + i * c.row + j * LANES);
    UNROLLED(i, rows) UNROLLED(j, WIDE) AT(c.at + i * c.row + j * LANES) = sums[i][j];
}

INLINE void multiply(long rows, long depth, Strided a, Strided b, Strided c, int adds) {
    for (long done; rows; rows -= done, a.at += done * a.row, c.at += done * c.row) {
        if (rows >= ROWS && rows != 8) multiply_rows(done = ROWS, depth, a, b, c, adds);
        else if (rows >= 4) multiply_rows(done = 4, depth, a, b, c, adds);
        else multiply_rows(done = 1, depth, a, b, c, adds);
    }
}

/* Tiles are transformed a batch at a time, into v and m, (49, tiles_at_once + 1, channels), which
 * stay in the cache. The spare row keeps the points from falling into the same cache sets. */
#define BATCHES(first, count) \
    for (long all = size->batch * tiles_in(size->bins) * tiles_in(size->frames), first = 0, count; \
         count = smaller(size->tiles_at_once, all - first), count > 0; first += count)

static void spread_inputs(const Size *size, float *x, long first, long count, float *v) {
    long C = size->inputs, step = (size->tiles_at_once + 1) * C;
    SHARED EACH(t, count) transform(
        BT, 0, SPAN, tile_of(size, x, C, first + t, 1), spaced(v + t * C, SPAN, step), C);
}

/* The kernels g are (3, 3, K / PANEL, C, PANEL). Their transform u has a spare row too. */
void convolve(const Size *size, float *x, float *g, float *u, float *v, float *m, float *y) {
    long C = size->inputs, K = size->outputs, held = size->tiles_at_once + 1;
    EACH(c, C) transform(
        G, 0, TAPS, spaced(g + c * K, TAPS, C * K), spaced(u + c * K, SPAN, (C + 1) * K), K);
    TEAM BATCHES(first, count) {
        spread_inputs(size, x, first, count, v);
        SHARED EACH(p, POINTS) for (long k = 0; k < K; k += PANEL)
            multiply(count, C, (Strided){v + p * held * C, C, 1},
                     (Strided){u + p * (C + 1) * K + k * C, PANEL},
                     (Strided){m + p * held * K + k, K}, 0);
        SHARED EACH(t, count) transform(A, 1, TILE, spaced(m + t * K, SPAN, held * K),
                                        tile_of(size, y, K, first + t, 0), K);
    }
}

/* The same steps, taken backwards from the gradient of y to that of g. */
void kernel_gradient(const Size *size, float *x, float *g, float *u, float *v, float *m, float *y) {
    long C = size->inputs, K = size->outputs, held = size->tiles_at_once + 1;
    TEAM BATCHES(first, count) {
        spread_inputs(size, x, first, count, v);
        SHARED EACH(t, count) transform(A, 0, TILE, tile_of(size, y, K, first + t, 0),
                                        spaced(m + t * K, SPAN, held * K), K);
        SHARED EACH(p, POINTS) for (long k = 0; k < K; k += PANEL)
            multiply(C, count, (Strided){v + p * held * C, 1, C},
                     (Strided){m + p * held * K + k, K},
                     (Strided){u + p * (C + 1) * K + k * C, PANEL}, first > 0);
    }
    EACH(c, C) transform(
        G, 1, TAPS, spaced(u + c * K, SPAN, (C + 1) * K), spaced(g + c * K, TAPS, C * K), K);
}
