// Scatter: deforms a mesh by its bones and writes each vertex to its slot in the draw buffer.
#include "../common.h"

enum { VERTICES = 30000, BONES = 64, INFLUENCES = 8, FRAMES = 400 };

struct vertex {
  float position[3], normal[3], weight[INFLUENCES];
  uint8_t bone[INFLUENCES];
};
struct drawn {
  float position[3], normal[3];
};
struct bone {
  float m[3][4];
};

NOINLINE void skin(int count, const struct vertex *mesh, const struct bone *bones, const int *slot,
                   struct drawn *buffer) {
#ifdef _OPENMP
#pragma omp parallel for
#endif
  for (int i = 0; i < count; i++) {
    const struct vertex *v = &mesh[i];
    struct drawn out = {{0}, {0}};
    for (int k = 0; k < INFLUENCES; k++)
      for (int axis = 0; axis < 3; axis++) {
        const float *m = bones[v->bone[k]].m[axis], *p = v->position, *n = v->normal;
        out.position[axis] += v->weight[k] * (m[0] * p[0] + m[1] * p[1] + m[2] * p[2] + m[3]);
        out.normal[axis] += v->weight[k] * (m[0] * n[0] + m[1] * n[1] + m[2] * n[2]);
      }
    buffer[slot[i]] = out;
  }
}

int main(void) {
  struct vertex *mesh = NEW(struct vertex, VERTICES);
  struct bone *bones = NEW(struct bone, BONES);
  struct drawn *buffer = NEW(struct drawn, VERTICES);
  int *slot = random_permutation(VERTICES);
  for (int i = 0; i < VERTICES; i++) {
    for (int axis = 0; axis < 3; axis++) {
      mesh[i].position[axis] = (float)random_unit();
      mesh[i].normal[axis] = (float)random_unit();
    }
    for (int k = 0; k < INFLUENCES; k++) {
      mesh[i].weight[k] = (float)random_unit();
      mesh[i].bone[k] = (uint8_t)random_below(BONES);
    }
  }
  double drift = 0;
  for (int frame = 0; frame < FRAMES; frame++) {
    for (int b = 0; b < BONES; b++)
      bones[b].m[frame % 3][frame % 4] = (float)random_unit();
    skin(VERTICES, mesh, bones, slot, buffer);
    drift += buffer[frame].position[0];
  }
  printf("%a\n", drift);
  print_checksum(buffer, VERTICES * sizeof *buffer);
}
