/* The passes of eager.py, and RFN's, each fused into one visit to memory.
 *
 * Maps are contiguous float32, (N, C, F, T), with at least 16 frames. A plane is one (F, T), and
 * fits in the cache. A thread takes whole planes, so no result depends on the number of threads.
 */
#include <string.h>

#if defined __AVX512F__
#define LANES 16
#elif defined __AVX__
#define LANES 8
#else
#define LANES 4
#endif

#define LEAD 1024 /* floats: a page, at whose end the hardware's own prefetch stops */
#define EACH(index, count) for (long index = 0; index < (count); index++)
#define PARALLEL _Pragma("omp parallel for num_threads(size->threads)")
#define PLANES(p) PARALLEL EACH(p, size->batch * size->channels)
#define AT(address) (*(Floats *)(address))

typedef struct { long batch, channels, bins, frames, bands, threads; } Size;
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int Mask __attribute__((vector_size(4 * LANES)));

static inline Floats where(Mask condition, Floats values) {
    return (Floats)(condition & (Mask)values);
}

static inline void fetch(const float *address) { __builtin_prefetch(address, 0, 2); }

static inline float total(Floats values) {
    float sum = 0;
    EACH(lane, LANES) sum += values[lane];
    return sum;
}

/* A row is cut into strips of LANES frames. The last overlaps the one before, so its first lanes
 * are written twice, alike, and must be counted once. */
#define STRIPS(t) \
    for (long due = 0, t; t = due + LANES < T ? due : T - LANES, due < T; due += LANES)
#define ONCE(values) where(lanes_from(due - t), values)

static inline Mask lanes_from(int first) {
    Mask lanes;
    EACH(lane, LANES) lanes[lane] = lane;
    return lanes >= first;
}

/* A strip is walked from the lowest frequency up, with three rows in registers. So z, the
 * convolution over frequency, is never stored. */
typedef struct {
    Floats below, own, above, z;
    float a, b, c;
    const float *x;
    long at, end, step; /* of `own` in the map, of the plane's end, and of a row */
    long ahead;         /* hardware cannot foresee such a walk, so the next plane is fetched here */
} Walk;

static inline Walk begin(const Size *size, const float *x, const float *taps, long p, long t) {
    long T = size->frames, F = size->bins, first = p * F * T;
    const float *w = taps + p % size->channels * 3;
    return (Walk){.above = AT(x + first + t), .a = w[0], .b = w[1], .c = w[2], .x = x, .step = T,
                  .at = first + t - T, .end = first + F * T, .ahead = first + F * (T + t) - LANES};
}

static inline void advance(Walk *w) {
    w->at += w->step, w->ahead += LANES;
    w->below = w->own, w->own = w->above;
    w->above = w->at + w->step < w->end ? AT(w->x + w->at + w->step) : (Floats){0};
    w->z = w->a * w->below + w->b * w->own + w->c * w->above;
    fetch(w->x + w->ahead);
}

void moments(const Size *size, const float *x, const float *taps, float *sums, float *squares) {
    long T = size->frames, S = size->bands;
    PLANES(p) {
        Floats band_squares[S];
        memset(band_squares, 0, sizeof band_squares);
        STRIPS(t) {
            Walk w = begin(size, x, taps, p, t);
            EACH(band, S) {
                Floats sum = {0}, square = {0};
                EACH(row, size->bins / S) advance(&w), sum += w.z, square += w.z * w.z;
                AT(sums + (p * S + band) * T + t) = sum;
                band_squares[band] += ONCE(square);
            }
        }
        EACH(band, S) squares[p * S + band] = total(band_squares[band]);
    }
}

#define BLOCK \
    const float *x, const float *taps, const float *scale, const float *shift, long shortcut

/* What enters the ReLU. To compute it again is faster than to read what left it. */
static inline Floats entering(const Walk *w, float gain, Floats bias, float shortcut) {
    return gain * w->z + (shortcut * w->own + bias);
}

void rectify(const Size *size, BLOCK, float *y) {
    long T = size->frames, S = size->bands, height = size->bins / S;
    PLANES(p) STRIPS(t) {
        Walk w = begin(size, x, taps, p, t);
        EACH(band, S) {
            float gain = scale[p % size->channels * S + band];
            Floats bias = AT(shift + (p * S + band) * T + t);
            EACH(row, height) {
                advance(&w), fetch(y + w.ahead);
                Floats value = entering(&w, gain, bias, shortcut);
                AT(y + w.at) = where(~(value < 0), value); /* keeps a NaN */
            }
        }
    }
}

void table_gradients(const Size *size, BLOCK, const float *grad, float *grad_scale,
                     float *grad_shift) {
    long T = size->frames, S = size->bands, height = size->bins / S;
    PLANES(p) {
        Floats band_dots[S];
        memset(band_dots, 0, sizeof band_dots);
        STRIPS(t) {
            Walk w = begin(size, x, taps, p, t);
            EACH(band, S) {
                float gain = scale[p % size->channels * S + band];
                Floats bias = AT(shift + (p * S + band) * T + t), sum = {0}, dot = {0};
                EACH(row, height) {
                    advance(&w), fetch(grad + w.ahead);
                    Floats g = where(entering(&w, gain, bias, shortcut) > 0, AT(grad + w.at));
                    sum += g, dot += g * w.z;
                }
                AT(grad_shift + (p * S + band) * T + t) = sum;
                band_dots[band] += ONCE(dot);
            }
        }
        EACH(band, S) grad_scale[p * S + band] = total(band_dots[band]);
    }
}

void input_gradients(const Size *size, BLOCK, const float *grad, const float *slope,
                     const float *offset, float *grad_x, float *grad_taps) {
    long T = size->frames, S = size->bands, height = size->bins / S;
    PLANES(p) {
        Floats dots[3] = {{0}};
        STRIPS(t) {
            Walk w = begin(size, x, taps, p, t);
            Floats for_below = {0}, for_own = {0}; /* their gradients so far */
            EACH(band, S) {
                long table = p % size->channels * S + band, place = (p * S + band) * T + t;
                float gain = scale[table], k = slope[table], direct = shortcut;
                Floats bias = AT(shift + place), base = AT(offset + place);
                EACH(row, height) {
                    advance(&w), fetch(grad + w.ahead), fetch(grad_x + w.ahead);
                    Floats g = where(entering(&w, gain, bias, direct) > 0, AT(grad + w.at));
                    Floats grad_z = gain * g + (k * w.z + base), counted = ONCE(grad_z);
                    dots[0] += counted * w.below;
                    dots[1] += counted * w.own;
                    dots[2] += counted * w.above;
                    if (band || row) AT(grad_x + w.at - T) = for_below + w.a * grad_z;
                    for_below = for_own + w.b * grad_z + direct * g;
                    for_own = w.c * grad_z;
                }
            }
            AT(grad_x + w.at) = for_below;
        }
        EACH(tap, 3) grad_taps[p * 3 + tap] = total(dots[tap]);
    }
}

static inline float larger(float a, float b) { return b > a ? b : a; }

void halve(const Size *size, const float *x, float *y) {
    long T = size->frames, F = size->bins;
    PLANES(p) EACH(f, F / 2) {
        const float *upper = x + (p * F + 2 * f) * T, *lower = upper + T;
        float *out = y + (p * (F / 2) + f) * (T / 2);
        _Pragma("omp simd simdlen(8)") EACH(t, T / 2) {
            float a = upper[2 * t], b = lower[2 * t], c = upper[2 * t + 1], d = lower[2 * t + 1];
            out[t] = larger(larger(a, b), larger(c, d)) + 0 * (b + c + d); /* keeps a NaN */
        }
    }
}

/* By bits, since a branch would be mispredicted half of the time. */
static inline float kept_if(float value, int condition) {
    union { float value; int bits; } both = {value};
    both.bits &= -condition;
    return both.value;
}

void halve_gradient(const Size *size, const float *grad, const float *x, float *grad_x) {
    long T = size->frames, F = size->bins;
    PLANES(p) {
        EACH(f, F / 2) {
            const float *in = x + (p * F + 2 * f) * T, *g = grad + (p * (F / 2) + f) * (T / 2);
            float *out = grad_x + (in - x);
            out[T - 1] = out[2 * T - 1] = 0; /* an odd frame */
            _Pragma("omp simd simdlen(8)") EACH(t, T / 2) {
                float a = in[2 * t], b = in[T + 2 * t], c = in[2 * t + 1], d = in[T + 2 * t + 1];
                float whole = g[t], right = kept_if(whole, larger(c, d) > larger(a, b));
                float left = whole - right;
                float to_b = kept_if(left, b > a), to_d = kept_if(right, d > c);
                out[2 * t] = left - to_b, out[T + 2 * t] = to_b;
                out[2 * t + 1] = right - to_d, out[T + 2 * t + 1] = to_d;
            }
        }
        if (F % 2) memset(grad_x + (p * F + F - 1) * T, 0, T * sizeof(float));
    }
}

/* For each (instance, frequency): the sums of `weights` and of `weights`·(x - centre).
 * Without `weights`, x - centre takes their place, which gives the first two moments. */
void frequency_sums(const Size *size, const float *x, const float *weights, const float *centre,
                    float *plain, float *weighted) {
    long T = size->frames, F = size->bins, C = size->channels;
    PARALLEL EACH(n, size->batch) {
        Floats sums[F][2];
        memset(sums, 0, sizeof sums);
        EACH(c, C) EACH(f, F) {
            long row = ((n * C + c) * F + f) * T;
            Floats first = {0}, second = {0};
            STRIPS(t) {
                fetch(x + row + t + LEAD), fetch((weights ? weights : x) + row + t + LEAD);
                Floats centred = AT(x + row + t) - centre[n * F + f];
                Floats weight = ONCE(weights ? AT(weights + row + t) : centred);
                first += weight, second += weight * centred;
            }
            sums[f][0] += first, sums[f][1] += second;
        }
        EACH(f, F) plain[n * F + f] = total(sums[f][0]), weighted[n * F + f] = total(sums[f][1]);
    }
}

/* y = slope·(x - centre) + offset + gain·other, with tables of shape (N, F). */
void frequency_affine(const Size *size, const float *x, const float *centre, const float *slope,
                      const float *offset, const float *other, const float *gain, float *y) {
    long T = size->frames, F = size->bins;
    PLANES(p) EACH(f, F) {
        long row = (p * F + f) * T, table = p / size->channels * F + f;
        float middle = centre[table], a = slope[table], b = offset[table];
        STRIPS(t) {
            fetch(x + row + t + LEAD), fetch((other ? other : x) + row + t + LEAD);
            fetch(y + row + t + LEAD);
            Floats value = a * (AT(x + row + t) - middle) + b;
            if (other) value += gain[table] * AT(other + row + t);
            AT(y + row + t) = value;
        }
    }
}
