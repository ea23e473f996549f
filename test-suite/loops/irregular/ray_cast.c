// Calls to visible functions, which return results through pointers: shaded spheres with shadows.
#include "../common.h"
#include <math.h>

enum { WIDTH = 900, HEIGHT = 700, SPHERES = 120 };

struct vector {
  double x, y, z;
};
struct sphere {
  struct vector centre;
  double radius, albedo;
};
struct scene {
  int count;
  struct sphere *spheres;
  struct vector light;
};
struct hit {
  double distance;
  const struct sphere *sphere;
};

static double dot(struct vector a, struct vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static struct vector along(struct vector from, struct vector direction, double t) {
  return (struct vector){from.x + t * direction.x, from.y + t * direction.y,
                         from.z + t * direction.z};
}

NOINLINE int intersect(const struct scene *scene, const struct vector *origin,
                       const struct vector *direction, struct hit *hit) {
  *hit = (struct hit){INFINITY, NULL};
  for (const struct sphere *s = scene->spheres; s < scene->spheres + scene->count; s++) {
    struct vector offset = along(s->centre, *origin, -1);
    double a = dot(*direction, *direction), b = dot(offset, *direction);
    double discriminant = b * b - a * (dot(offset, offset) - s->radius * s->radius);
    if (discriminant < 0)
      continue;
    double t = (b - sqrt(discriminant)) / a;
    if (t > 1e-6 && t < hit->distance)
      *hit = (struct hit){t, s};
  }
  return hit->sphere != NULL;
}

NOINLINE double shade(const struct scene *scene, struct vector direction) {
  struct vector eye = {0, 0, 0};
  struct hit hit, blocker;
  if (!intersect(scene, &eye, &direction, &hit))
    return 0;
  struct vector point = along(eye, direction, hit.distance);
  if (intersect(scene, &point, &scene->light, &blocker))
    return 0.1;
  double facing = dot(along(point, hit.sphere->centre, -1), scene->light) / hit.sphere->radius;
  return 0.1 + hit.sphere->albedo * (facing > 0 ? facing : 0);
}

NOINLINE void render(const struct scene *scene, int width, int height, uint8_t *image) {
#ifdef _OPENMP
#pragma omp parallel for schedule(dynamic)
#endif
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      struct vector direction = {x - width / 2, y - height / 2, width};
      image[y * width + x] = (uint8_t)(200 * shade(scene, direction));
    }
}

int main(void) {
  struct scene scene = {SPHERES, NEW(struct sphere, SPHERES), {0.48, -0.6, -0.64}};
  for (struct sphere *s = scene.spheres; s < scene.spheres + SPHERES; s++) {
    s->centre.x = 20 * random_unit() - 10;
    s->centre.y = 16 * random_unit() - 8;
    s->centre.z = 15 + 10 * random_unit();
    s->radius = 0.3 + random_unit();
    s->albedo = random_unit();
  }
  uint8_t *image = NEW(uint8_t, WIDTH * HEIGHT);
  render(&scene, WIDTH, HEIGHT, image);
  print_checksum(image, WIDTH * HEIGHT);
}
