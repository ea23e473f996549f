// A `const` table of C++ keeps its values, unless code computes them or it has a `mutable` member.
// WCET: fixed atmega328p gcc -fno-threadsafe-statics -Os -g within=1.0
// WCET: fixed atmega328p gcc -fno-threadsafe-statics -O2 -gdwarf-4 within=1.0
// WCET: computed atmega328p gcc -fno-threadsafe-statics -O0 -Os -g
// WCET: local atmega328p gcc -fno-threadsafe-statics -O0 -Os -g
// WCET: changed atmega328p gcc -fno-threadsafe-statics -Os -g
// WCET: changed atmega328p gcc -fno-threadsafe-statics -Os -gdwarf-4
#define APART extern "C" __attribute__((noinline))

typedef unsigned char Byte;
static volatile Byte port, last = 3, many = 90;

static const Byte table[] = {3, 4, 5, 6};
static const Byte late[] = {3, many, many, many};
static const struct { mutable Byte count; } objects[] = {{1}, {2}, {3}, {4}};

static __attribute__((noinline)) void repeat(Byte count) {
  while (count--)
    port = count;
}

APART void fixed() { repeat(table[last & 3]); }
APART void computed() { repeat(late[last & 3]); }
APART void changed() { repeat(objects[last & 3].count); }

APART void local() {
  static const Byte own[] = {3, many, many, many};
  repeat(own[last & 3]);
}

int main() {
  objects[last].count = many;
  fixed(), computed(), changed(), local(), local();
  return 0;
}
