// `main` returns the line of the first check that fails.

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

struct Mixed { char a; int b; };
struct Three { char a, b, c; };
struct Fields { char a : 3; long b : 20; char c; };
struct Large { long a, b, c; };
struct Five { float a; char b; };
struct Wide { long value : 24; };
struct Empty {};
union Either { char bytes[3]; int word; };

// Its copies know where they are, so one that is passed as plain bytes shows.
struct Anchored {
  const Anchored *self;
  int value;
  Anchored(int value) : self(this), value(value) {}
  Anchored(const Anchored &other) : self(this), value(other.value) {}
  int read() const { return self == this ? value : -1; }
  virtual int doubled(Mixed by);
  int first(Mixed by), second(Mixed by), third(Mixed by);
};

template <typename T> struct Shape {
  static T early(char before, T value, char after);
  static T late(long long a, long long b, T value, char after);
  static T variadic(int count, ...);
};

int member(Anchored object, int (Anchored::*method)(Mixed), char after);
Anchored made(Anchored from, char more);
long after_empty(Empty, long value);

#ifdef CALLEE

template <typename T> T plus(T value, char amount) {
  for (unsigned i = 0; i < sizeof value; i++)
    ((char *)&value)[i] += amount;
  return value;
}

template <typename T> T Shape<T>::early(char before, T value, char after) { return plus(value, before - after); }
template <typename T> T Shape<T>::late(long long a, long long b, T value, char after) { return plus(value, a - b - after); }

template <typename T> T Shape<T>::variadic(int count, ...) {
  va_list list;
  va_start(list, count);
  T value = va_arg(list, T);
  int after = va_arg(list, int);
  va_end(list);
  return plus(value, count - after);
}

template struct Shape<Mixed>;
template struct Shape<Three>;
template struct Shape<Fields>;
template struct Shape<Large>;
template struct Shape<Five>;
template struct Shape<Either>;
template struct Shape<Wide>;
template struct Shape<long long>;

int Anchored::doubled(Mixed by) { return 2 * read() + by.b; }
int Anchored::first(Mixed by) { return by.b; }
int Anchored::second(Mixed by) { asm("nop"); return by.b; }
int Anchored::third(Mixed by) { return by.b; }
int member(Anchored object, int (Anchored::*method)(Mixed), char after) { Mixed by = {1, 300}; return (object.*method)(by) + after; }
Anchored made(Anchored from, char more) { return from.read() + more; }
long after_empty(Empty, long value) { return value; }

#else

#define CHECK(condition) if (!(condition)) return __LINE__

template <typename T> bool arrives() {
  T sent, expected, got;
  for (unsigned i = 0; i < sizeof sent; i++)
    ((char *)&sent)[i] = 17 * i + 1, ((char *)&expected)[i] = 17 * i + 4;
  bool all = !memcmp(&(got = Shape<T>::early(5, sent, 2)), &expected, sizeof got);
  all &= !memcmp(&(got = Shape<T>::late(9, 4, sent, 2)), &expected, sizeof got);
  return all && !memcmp(&(got = Shape<T>::variadic(5, sent, 2)), &expected, sizeof got);
}


int main() {
  CHECK(arrives<Mixed>());
  CHECK(arrives<Three>());
  CHECK(arrives<Fields>());
  CHECK(arrives<Large>());
  CHECK(arrives<Five>());
  CHECK(arrives<Either>());
  CHECK(arrives<Wide>());
  CHECK(arrives<long long>());
  CHECK(member(Anchored(20), &Anchored::doubled, 2) == 342);
  // Their addresses are both odd and even.
  CHECK(member(0, &Anchored::first, 1) + member(0, &Anchored::second, 2) + member(0, &Anchored::third, 3) == 906);
  CHECK(made(Anchored(20), 3).read() == 23);
  CHECK(after_empty(Empty(), 70000) == 70000);
  return 0;
}

#endif
