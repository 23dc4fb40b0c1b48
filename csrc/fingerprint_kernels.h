/* Sums of scrambled float64 bit patterns. Integer sums, so every target gives the same result. */

/* Two rounds of a 32 x 32 bit multiply, which every vector unit has. Adding 0 turns -0 into 0. */
FB_INLINE uint64_t FB(scrambled)(double value) {
    uint64_t word = 0x7FF8000000000000u;
    if (value == value) {
        value += 0.0;
        memcpy(&word, &value, sizeof word);
    }
    word ^= 0x9E3779B97F4A7C15u;
    word += (uint64_t)(uint32_t)word * (uint32_t)(word >> 32);
    word ^= (word >> 29) ^ 0xBF58476D1CE4E5B9u;
    return word + (uint64_t)(uint32_t)word * (uint32_t)(word >> 32);
}

static void FB(add_scrambled)(const double *restrict rows, int64_t n_rows, int64_t n_columns,
                              uint64_t *restrict totals) {
    if (n_columns == 1) {
        uint64_t total = 0;
        for (int64_t row = 0; row < n_rows; row++)
            total += FB(scrambled)(rows[row]);
        totals[0] += total;
        return;
    }
    for (int64_t row = 0; row < n_rows; row++)
        for (int64_t column = 0; column < n_columns; column++)
            totals[column] += FB(scrambled)(rows[row * n_columns + column]);
}
