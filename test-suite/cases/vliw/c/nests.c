// Float sums wait four cycles for each term, so one row at a time takes over 65,000 cycles. The other two nests must stay as they are.
// VLIW: PV_444_4 Cl_4_111_4 most-cycles=42000
#include "Inputs/show.h"

static volatile int rows = 127, columns = 128;
static float matrix[128 * 128] = {1, 2, [300] = 3, [16000] = 4}, vector[128] = {5, 6, 7, [44] = 8}, result[128];
static int diagonals[20], running[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};

APART static void multiply(const float *m, const float *v, float *out, int height, int width) {
    for (int r = 0; r < height; r++) {
        float sum = 0;
        for (int i = 0; i < width; i++)
            sum += m[r * width + i] * v[i];
        out[r] = sum;
    }
}

APART static void overwrite(int n) {
    for (int r = 0; r < n; r++)
        for (int i = 0; i < n; i++)
            diagonals[r + i] = running[i] * r;
}

APART static void feed_back(int n) {
    for (int r = 0; r < n; r++) {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum += running[i];
        running[r] = sum;
    }
}

int main(void) {
    multiply(matrix, vector, result, rows, columns);
    overwrite(columns / 16);
    feed_back(columns / 16);
    mix_double(result[0] + result[2] + result[125]), show();
    mix_double(diagonals[5] + 100 * diagonals[9]), show();
    mix_double(running[7]), show();
}
