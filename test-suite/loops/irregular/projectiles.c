// Linked list: advances each projectile through the air in small steps.
#include "../common.h"
#include <math.h>

enum { PROJECTILES = 5000, SUBSTEPS = 40, FRAMES = 125 };

struct projectile {
  struct projectile *next;
  double x, y, vx, vy, drag;
  int bounces;
};

static void fly(struct projectile *p, double dt) {
  for (int step = 0; step < SUBSTEPS; step++) {
    double slowing = p->drag * sqrt(p->vx * p->vx + p->vy * p->vy);
    p->vx -= dt * slowing * p->vx;
    p->vy -= dt * (slowing * p->vy + 9.81);
    p->x += dt * p->vx;
    p->y += dt * p->vy;
    if (p->y < 0) {
      p->y = -p->y;
      p->vy *= -0.8;
      p->bounces++;
    }
  }
}

NOINLINE void advance(struct projectile *first, double dt) {
#ifdef _OPENMP
  static struct projectile *all[PROJECTILES];
  int count = 0;
  for (struct projectile *p = first; p; p = p->next)
    all[count++] = p;
#pragma omp parallel for
  for (int i = 0; i < count; i++)
    fly(all[i], dt);
#else
  for (struct projectile *p = first; p; p = p->next)
    fly(p, dt);
#endif
}

int main(void) {
  struct projectile *first = NULL;
  for (int i = 0; i < PROJECTILES; i++) {
    struct projectile *p = NEW(struct projectile, 1);
    p->vx = 50 * random_unit();
    p->vy = 50 * random_unit();
    p->drag = 0.01 * random_unit();
    p->next = first;
    first = p;
  }
  for (int frame = 0; frame < FRAMES; frame++)
    advance(first, 0.002);
  double reach = 0;
  for (struct projectile *p = first; p; p = p->next)
    reach += p->x + p->bounces;
  printf("%a\n", reach);
}
