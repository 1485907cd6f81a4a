/* What the kernels for channels-last maps share. */
#include <stddef.h>

#if defined __AVX512F__
#define LANES 16
#elif defined __AVX__
#define LANES 8
#else
#define LANES 4
#endif

#define PANEL 16 /* channels come in multiples of this, the widest vector */
#define EACH(index, count) for (long index = 0; index < (count); index++)
#define UNROLLED(index, count) _Pragma("GCC unroll 16") EACH(index, count)
#define INLINE static inline __attribute__((always_inline))
#define TEAM _Pragma("omp parallel num_threads(size->threads)")
#define SHARED _Pragma("omp for")
#define AT(address) (*(Floats *)(address))

typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int Mask __attribute__((vector_size(4 * LANES)));

static inline long smaller(long a, long b) { return a < b ? a : b; }

static inline Floats where(Mask condition, Floats values) {
    return (Floats)(condition & (Mask)values);
}
