/* cnn-trad-fpool3's two convolutions and its first dense layer; keyword.py explains the method.
 *
 * The compiler is given the input's BINS and FRAMES, and the lengths of the three circles. A thread
 * takes whole clips, frequencies or rows, so no result depends on the number of threads.
 */
#include "keyword_algebra.h"

enum {
    MAPS = 64, GROUPS = MAPS / GROUP, HIDDEN = 128,
    TALL = 8, WIDE = 20,          /* the first kernel */
    TAPS = 2 * 4,                 /* the second kernel's bins, real and imaginary */
    F = BINS / 2, T = FRAMES / 2, /* after the pool */
    PADDED_BINS = BINS + TALL - 1, PADDED_FRAMES = FRAMES + WIDE - 1,
    FIRST_K = FIRST_CIRCLE / 2 + 1, K = FRAME_CIRCLE / 2 + 1, J = BIN_CIRCLE,
    KERNEL_ROW = MAPS * MAPS + GROUP, WORDS = (T + 31) / 32, VALUES = F * T * MAPS,
};

typedef struct { long clips, threads; const float *first_waves, *frame_waves, *bin_waves; } Job;
#define IN_PARALLEL(index, count) \
    _Pragma("omp parallel for num_threads(job->threads)") EACH(index, count)
#define ALONG_INPUT ((Circle){FRAMES, FIRST_CIRCLE, job->first_waves})
#define ALONG_FRAMES ((Circle){T, FRAME_CIRCLE, job->frame_waves})
#define ALONG_BINS ((Circle){F, BIN_CIRCLE, job->bin_waves})
INLINE void fetch(const void *address) { __builtin_prefetch(address, 0, 2); }
#define APART static __attribute__((noinline))

/* What the pool chose, as a bit for each of 32 frames: whether any value was above zero, and
 * whether the largest was in the second bin and in the second frame. */
typedef struct { Mask any[2], upper[2], later[2]; } Choices;

/* Dropout has a bit for each value, with the maps last. */
INLINE Mask kept(const uint8_t *bits, long place, long group, long half) {
    Mask lanes = {1, 2, 4, 8, 16, 32, 64, 128};
    return (lanes & bits[(place * GROUPS + group) * 2 + half]) == lanes;
}

/* ---- Between one group of a clip's maps, (F, T), and its spectrum ---- */

/* The gap keeps one frequency of many spectra from falling in the same sets of the cache. */
typedef struct { Group at[K][J][2], gap; } Spectrum;

APART void to_spectrum(const Job *job, const Group *maps, Spectrum *spectrum) {
    Group rows[F][2 * K + 1] ALIGNED, parts[2][J / 2 + 1][2] ALIGNED;
    EACH(f, F) {
        EACH(t, T) fetch(maps + (f + 1) * T + t);
        analyse(ALONG_FRAMES, maps + f * T, 1, rows[f], 1);
    }
    EACH(k, K) {
        EACH(part, 2) {
            EACH(j, J) fetch(spectrum->at[k][0] + (2 + part) * J + j);
            analyse(ALONG_BINS, &rows[0][2 * k + part], 2 * K + 1, parts[part][0], 1);
        }
        UNROLLED EACH(j, J / 2 + 1) UNROLLED EACH(h, 2) {
            Floats real_cos = parts[0][j][0].half[h], real_sin = parts[0][j][1].half[h];
            Floats imag_cos = parts[1][j][0].half[h], imag_sin = parts[1][j][1].half[h];
            Group *up = spectrum->at[k][j], *down = spectrum->at[k][(J - j) % J];
            up[0].half[h] = real_cos - imag_sin, up[1].half[h] = imag_cos + real_sin;
            down[0].half[h] = real_cos + imag_sin, down[1].half[h] = imag_cos - real_sin;
        }
    }
}

APART void from_spectrum(const Job *job, const Spectrum *spectrum, Group *maps) {
    Group rows[F][2 * K + 1] ALIGNED, parts[2][J / 2 + 1][2] ALIGNED;
    EACH(k, K) {
        UNROLLED EACH(j, J / 2 + 1) UNROLLED EACH(h, 2) {
            const Group *up = spectrum->at[k][j], *down = spectrum->at[k][(J - j) % J];
            Floats real = up == down ? (Floats){0} : down[0].half[h];
            Floats imag = up == down ? (Floats){0} : down[1].half[h];
            parts[0][j][0].half[h] = up[0].half[h] + real, parts[0][j][1].half[h] = up[1].half[h] - imag;
            parts[1][j][0].half[h] = up[1].half[h] + imag, parts[1][j][1].half[h] = real - up[0].half[h];
        }
        EACH(part, 2) {
            EACH(j, J) fetch(spectrum->at[k][0] + (2 + part) * J + j);
            synthesise(ALONG_BINS, parts[part][0], 1, &rows[0][2 * k + part], 2 * K + 1);
        }
    }
    EACH(f, F) synthesise(ALONG_FRAMES, rows[f], 1, maps + f * T, 1);
}

/* ---- The first convolution, its ReLU and dropout, and the pool ---- */

APART void pool(Group in[2][FRAMES], const Group *bias, const uint8_t *bits, long group,
                Group *out, Choices *choices) {
    EACH(h, 2) EACH(word, WORDS) {
        Mask any = {0}, upper = {0}, later = {0}, bit = (Mask){0} + 1;
        for (long t = 32 * word; t < MIN(32 * word + 32, T); t++, bit += bit) {
            Floats v[2][2];
            UNROLLED EACH(i, 2) UNROLLED EACH(n, 2)
                v[i][n] = where(kept(bits, i * FRAMES + 2 * t + n, group, h),
                                in[i][2 * t + n].half[h] + bias->half[h]);
#define CHOOSE(condition, yes, no) (((condition) & (Mask)(yes)) | (~(condition) & (Mask)(no)))
            Mask low_later = v[0][1] > v[0][0], high_later = v[1][1] > v[1][0];
            Floats low = (Floats)CHOOSE(low_later, v[0][1], v[0][0]);
            Floats high = (Floats)CHOOSE(high_later, v[1][1], v[1][0]);
            Mask is_upper = high > low;
            Floats best = (Floats)CHOOSE(is_upper, high, low);
            out[t].half[h] = where(~(best <= 0), best); /* keeps a NaN */
            any |= bit & (best > 0), upper |= bit & is_upper;
            later |= bit & CHOOSE(is_upper, high_later, low_later);
        }
        choices[word].any[h] = any, choices[word].upper[h] = upper, choices[word].later[h] = later;
    }
}

/* x: (N, FIRST_K, 2, PADDED_BINS, 2). kernel: (GROUPS, FIRST_K, TALL, 2, GROUP). */
void first_layer(const Job *job, const float *x, const Group *kernel, const Group *bias,
                 const uint8_t *bits, Choices *choices, Spectrum *spectra) {
    enum { BAND = 6 }; /* bins at a time */
    IN_PARALLEL(n, job->clips) EACH(group, GROUPS) {
        Group band[2 * FIRST_K][BAND] ALIGNED, pair[2][FRAMES] ALIGNED, pooled[F][T] ALIGNED;
        for (long first = 0; first < 2 * F; first += BAND) {
            long height = MIN(BAND, 2 * F - first);
            EACH(row, 2 * FIRST_K) {
                /* A bin's window starts two values after that of the bin below. */
                Left windows = {x + ((n * 2 * FIRST_K + row) * PADDED_BINS + first) * 2, 2, 1};
                Rows taps = ROWS(kernel + (group * FIRST_K + row / 2) * 2 * TALL, GROUP);
                if (height == BAND) tile(BAND, 2 * TALL, windows, taps, NOTHING, ROWS(band[row], GROUP));
                else tile(2 * F % BAND, 2 * TALL, windows, taps, NOTHING, ROWS(band[row], GROUP));
            }
            EACH(i, height) {
                long f = (first + i) / 2;
                synthesise(ALONG_INPUT, &band[0][i], BAND, pair[i % 2], 1);
                if (i % 2)
                    pool(pair, bias + group, bits + (n * BINS + 2 * f) * FRAMES * MAPS / 8, group,
                         pooled[f], choices + ((n * GROUPS + group) * F + f) * WORDS);
            }
        }
        to_spectrum(job, pooled[0], spectra + n * GROUPS + group);
    }
}

/* Only a value that the pool chose has a gradient, and it meets one window of the input.
 * x: (N, PADDED_FRAMES, PADDED_BINS). kernel: (C, WIDE, TALL). The gradients are each clip's own. */
void first_layer_gradients(const Job *job, const Spectrum *spectra, const Choices *choices,
                           const float *x, const float *kernel, float *grad_kernel,
                           float *grad_bias, float *grad_x) {
    IN_PARALLEL(n, job->clips) EACH(group, GROUPS) {
        Group grad[F][T] ALIGNED;
        from_spectrum(job, spectra + n * GROUPS + group, grad[0]);
        EACH(f, F) {
            /* Here every window is contiguous. */
            Floats strips[2][PADDED_FRAMES] ALIGNED, grad_strips[2][PADDED_FRAMES] ALIGNED;
            long corner = n * PADDED_FRAMES * PADDED_BINS + 2 * f;
            EACH(i, 2) EACH(t, PADDED_FRAMES) strips[i][t] = AT(x + corner + t * PADDED_BINS + i);
            if (grad_x) memset(grad_strips, 0, sizeof grad_strips);
            EACH(lane, GROUP) {
                Term terms[T];
                long count = 0, map = group * GROUP + lane, h = lane / LANES, own = lane % LANES;
                float sum = 0;
                EACH(word, WORDS) {
                    const Choices *chosen = choices + ((n * GROUPS + group) * F + f) * WORDS + word;
                    uint32_t upper = chosen->upper[h][own], later = chosen->later[h][own];
                    for (uint32_t left = chosen->any[h][own]; left; left &= left - 1) {
                        int bit = __builtin_ctz(left), t = 32 * word + bit;
                        int start = (upper >> bit & 1) * PADDED_FRAMES + 2 * t + (later >> bit & 1);
                        terms[count] = (Term){start * TALL, grad[f][t].half[h][own]};
                        sum += terms[count++].weight;
                    }
                }
                grad_bias[n * MAPS + map] += sum;
                add_terms(WIDE, (float *)strips, terms, count, grad_kernel + (n * MAPS + map) * WIDE * TALL);
                if (grad_x) EACH(term, count) EACH(t, WIDE)
                    AT((float *)grad_strips + terms[term].offset + t * TALL) +=
                        terms[term].weight * AT(kernel + (map * WIDE + t) * TALL);
            }
            if (grad_x) EACH(i, 2) EACH(t, PADDED_FRAMES)
                AT(grad_x + corner + t * PADDED_BINS + i) += grad_strips[i][t];
        }
    }
}

/* ---- The second convolution ----
 *
 * At each frequency it is a complex product, which Gauss's trick makes three real ones:
 * real = (re + im)·H₀ + im·H₁, and imaginary = (re + im)·H₀ + re·H₂.
 * kernel: (K, TAPS, KERNEL_ROW) of (GROUPS, inputs, GROUP) and a gap, transformed along time alone. turns: (J, 3, TAPS), from that to H.
 */

/* A clip at one frequency. Its size is an odd number of cache lines. */
typedef struct { float real[MAPS], imag[MAPS], sum[MAPS], gap[GROUP]; } Packed;
enum { PACKED = sizeof(Packed) / sizeof(float), SPECTRUM = sizeof(Spectrum) / sizeof(float) };

INLINE void pack(const Spectrum *clip, long k, long j, Packed *out) {
    UNROLLED EACH(v, MAPS / LANES) {
        Floats real = clip[v / 2].at[k][j][0].half[v % 2], imag = clip[v / 2].at[k][j][1].half[v % 2];
        AT(out->real + v * LANES) = real, AT(out->imag + v * LANES) = imag;
        AT(out->sum + v * LANES) = real + imag;
    }
}

/* The next frequency is fetched a little at a time, while the arithmetic of this one goes on. */
INLINE void fetch_next(const Spectrum *spectrum, long k, long j) {
    fetch(spectrum->at[k][j] + 2), fetch(spectrum->at[k][j] + 3);
}

/* `out` may be `in`. */
INLINE void mix_clips(long clips, const Spectrum *in, long k, long j, Group h[3][GROUPS][MAPS],
                      Spectrum *out) {
    Packed x[clips] ALIGNED;
    Group shared[clips] ALIGNED;
    EACH(n, clips) pack(in + n * GROUPS, k, j, x + n);
    EACH(group, GROUPS) {
        EACH(n, clips) fetch_next(in + n * GROUPS + group, k, j);
        tile(clips, MAPS, (Left){x->sum, PACKED, 1}, ROWS(h[0][group], GROUP), NOTHING, ROWS(shared, GROUP));
        if (out != in) EACH(n, clips) fetch_next(out + n * GROUPS + group, k, j);
        EACH(part, 2)
            tile(clips, MAPS, (Left){part ? x->real : x->imag, PACKED, 1}, ROWS(h[1 + part][group], GROUP),
                 ROWS(shared, GROUP), ROWS(&out[group].at[k][j][part], GROUPS * SPECTRUM));
    }
}

void mix(const Job *job, const Spectrum *in, const float *kernel, const float *turns, Spectrum *out) {
    IN_PARALLEL(k, K) EACH(j, J) {
        Group h[3][GROUPS][MAPS] ALIGNED;
        product(3, MAPS * MAPS, TAPS, (Left){turns + j * 3 * TAPS, TAPS, 1},
                ROWS(kernel + k * TAPS * KERNEL_ROW, KERNEL_ROW), NOTHING, ROWS(h, MAPS * MAPS));
        long n = 0;
        for (; n + 6 <= job->clips; n += 6) mix_clips(6, in + n * GROUPS, k, j, h, out + n * GROUPS);
        for (; n + 4 <= job->clips; n += 4) mix_clips(4, in + n * GROUPS, k, j, h, out + n * GROUPS);
        for (; n < job->clips; n++) mix_clips(1, in + n * GROUPS, k, j, h, out + n * GROUPS);
    }
}

void mix_gradient(const Job *job, const Spectrum *in, const Spectrum *grad, const float *turns,
                  float *grad_kernel) {
    enum { SOME = 100, TILES = 3 * GROUPS * 11 }; /* clips at a time */
    IN_PARALLEL(k, K) EACH(j, J) {
        Group h[3][GROUPS][MAPS] ALIGNED;
        for (long first = 0; first < job->clips; first += SOME) {
            Packed x[SOME] ALIGNED, g[SOME] ALIGNED;
            long clips = MIN(SOME, job->clips - first), next = first * GROUPS;
            EACH(n, clips) pack(in + (first + n) * GROUPS, k, j, x + n), pack(grad + (first + n) * GROUPS, k, j, g + n);
            const float *left[] = {x->sum, x->imag, x->real}, *right[] = {g->sum, g->real, g->imag};
            EACH(m, 3) EACH(group, GROUPS) for (long row = 0; row < MAPS; row += 6) {
                EACH(n, clips * GROUPS / TILES + 1) if (next < (first + clips) * GROUPS)
                    fetch_next(in + next, k, j), fetch_next(grad + next++, k, j);
                Left a = {left[m] + row, 1, PACKED};
                Rows b = ROWS(right[m] + group * GROUP, PACKED), sums = ROWS(&h[m][group][row], GROUP);
                if (row + 6 <= MAPS) tile(6, clips, a, b, first ? sums : NOTHING, sums);
                else tile(MAPS % 6, clips, a, b, first ? sums : NOTHING, sums);
            }
        }
        Rows out = ROWS(grad_kernel + k * TAPS * KERNEL_ROW, KERNEL_ROW);
        product(TAPS, MAPS * MAPS, 3, (Left){turns + j * 3 * TAPS, 1, TAPS}, ROWS(h, MAPS * MAPS), out, out);
    }
}

/* The way back from the spectrum, then the bias, ReLU and dropout. y: (N, F, T, C). */
void second_layer(const Job *job, const Spectrum *spectra, const Group *bias, const uint8_t *bits,
                  Group *y) {
    IN_PARALLEL(n, job->clips) EACH(group, GROUPS) {
        Group maps[F * T] ALIGNED;
        from_spectrum(job, spectra + n * GROUPS + group, maps);
        EACH(place, F * T) UNROLLED EACH(h, 2) {
            Floats value = maps[place].half[h] + bias[group].half[h];
            Mask passes = kept(bits, n * F * T + place, group, h) & ~(value <= 0); /* keeps a NaN */
            y[(n * F * T + place) * GROUPS + group].half[h] = where(passes, value);
        }
    }
}

void second_layer_gradient(const Job *job, const Group *grad, Spectrum *spectra) {
    IN_PARALLEL(n, job->clips * GROUPS) to_spectrum(job, grad + n * F * T, spectra + n);
}

/* ---- The dense layer, at least three quarters of whose inputs are zero ---- */

/* A block of the weights' columns is transposed into the cache, and so is y's. */
enum { BLOCK = 128, SOME = 128 };
#define BLOCKS(f) \
    for (long first = f * T * MAPS, end = first + T * MAPS, size; \
         size = MIN(BLOCK, end - first), first < end; first += BLOCK)

/* out: (F, N, HIDDEN), to be summed over its first axis. */
void dense(const Job *job, const float *y, const float *weight, float *out) {
    IN_PARALLEL(f, F) BLOCKS(f) {
        float columns[BLOCK][HIDDEN + GROUP] ALIGNED;
        Term terms[BLOCK + 1];
        transpose(HIDDEN, size, ROWS(weight + first, VALUES), ROWS(columns, HIDDEN + GROUP));
        EACH(n, job->clips) {
            EACH(line, BLOCK / GROUP) fetch(y + (n + 1) * VALUES + first + line * GROUP);
            long count = list_terms(y + n * VALUES + first, 1, size, HIDDEN + GROUP, terms);
            EACH(line, BLOCK / GROUP) fetch(weight + n % HIDDEN * VALUES + first + BLOCK + line * GROUP);
            add_terms(HIDDEN / LANES, columns[0], terms, count, out + (f * job->clips + n) * HIDDEN);
        }
    }
}

/* One column's part in both gradients. Each term is a clip, and is left holding y's gradient. */
INLINE void column_gradients(const float *column, const float *grad, Term *terms, long count, float *sum) {
    Floats dots[SOME] ALIGNED;
    UNROLLED EACH(part, 2) {
        Floats sums[8];
        UNROLLED EACH(v, 8) sums[v] = AT(sum + (8 * part + v) * LANES);
        EACH(n, count) {
            Floats dot[2] = {part ? dots[n] : (Floats){0}};
            __asm__("" : "+r"(column)); /* or the column would take the sums' registers */
            UNROLLED EACH(v, 8) {
                Floats g = AT(grad + terms[n].offset + (8 * part + v) * LANES);
                sums[v] += terms[n].weight * g, dot[v % 2] += g * AT(column + (8 * part + v) * LANES);
            }
            dots[n] = dot[0] + dot[1];
        }
        UNROLLED EACH(v, 8) AT(sum + (8 * part + v) * LANES) = sums[v];
    }
    for (long n = 0; n < count; n += 8) {
        Floats eight = totals(dots + n);
        UNROLLED EACH(i, 8) terms[n + i].weight = eight[i];
    }
}

/* y's gradient is left at zero where y is zero, which is what the ReLU and dropout would do. */
void dense_gradients(const Job *job, const float *y, const float *weight, const float *grad,
                     Group *grad_y, float *grad_weight) {
    enum { ROW = BLOCK + GROUP };
    IN_PARALLEL(f, F) BLOCKS(f) {
        float columns[BLOCK][HIDDEN + GROUP] ALIGNED, sums[BLOCK][HIDDEN + GROUP] ALIGNED;
        float values[SOME][ROW] ALIGNED;
        transpose(HIDDEN, size, ROWS(weight + first, VALUES), ROWS(columns, HIDDEN + GROUP));
        memset(sums, 0, sizeof sums);
        for (long start = 0; start < job->clips; start += SOME) {
            long clips = MIN(SOME, job->clips - start), corner = start * VALUES + first;
            EACH(n, clips) memcpy(values[n], y + corner + n * VALUES, size * sizeof(float));
            EACH(c, size) {
                Term terms[SOME + 1];
                EACH(line, 8) fetch(weight + c * VALUES + first + BLOCK + line * GROUP);
                long count = list_terms(&values[0][c], ROW, clips, HIDDEN, terms);
                if (c < clips) EACH(line, 8) fetch(y + (start + c) * VALUES + first + BLOCK + line * GROUP);
                column_gradients(columns[c], grad + start * HIDDEN, terms, count, sums[c]);
                EACH(line, 8) fetch(grad_weight + c * VALUES + first + line * GROUP);
                EACH(n, count) values[(unsigned)terms[n].offset / HIDDEN][c] = terms[n].weight;
            }
            EACH(n, clips) EACH(group, GROUPS) EACH(place, size / MAPS) /* as (N, GROUPS, F, T) */
                grad_y[((start + n) * GROUPS + group) * F * T + first / MAPS + place] =
                    ((Group *)values[n])[place * GROUPS + group];
        }
        transpose(size, HIDDEN, ROWS(sums, HIDDEN + GROUP), ROWS(grad_weight + first, VALUES));
    }
}
