// Each call gets the functions that can flow to it. The slow one arrives by another way each time,
// and the one that calls back would look like a recursion if it were among the targets.
// WCET: by_argument atmega328p atmega2560 gcc -Os -O2 -std=gnu++11 -fno-rtti within=1.1
// WCET: by_argument atmega328p -Os -O2 -fno-rtti within=1.1
// WCET: by_result atmega328p gcc -Os -O2 -std=gnu++11 -fno-rtti within=1.1
// WCET: by_index atmega328p gcc -Os -O2 -std=gnu++11 -fno-rtti within=1.1
// WCET: by_index atmega328p -Os -fno-rtti within=1.1
// WCET: by_address atmega328p gcc -Os -O2 -std=gnu++11 -fno-rtti within=1.1
// WCET: by_operations atmega328p gcc -Os -O2 -std=gnu++11 -fno-rtti within=1.1
// WCET: by_slot atmega328p atmega2560 gcc -Os -O2 -std=gnu++11 -fno-rtti -fno-devirtualize within=1.1
// WCET: by_slot atmega328p -Os -fno-rtti within=1.1
//
// RUN: avr-g++ -mmcu=atmega328p -Os -std=gnu++11 -fno-rtti %s -o %t
// RUN: takt wcet %t by_argument | grep 'seems to be taken: fast(), void slow<1>()$'
// RUN: takt wcet %t unset | grep 'the pointer is never set'
#define APART extern "C" __attribute__((noinline))

using Job = void (*)();
static volatile unsigned char port, one = 1;

static void fast() { port = 0; }
template <int N> static void slow() {
  for (unsigned char i = 0; i < 100; i++)
    port = N;
}

static Job volatile passed = fast, returned = fast, pointed_to = fast, again, never;
static Job volatile table[3] = {fast, fast, fast};

APART void pass(Job job) { passed = job; }
APART void by_argument() { passed(); }

APART Job choose() { return one ? slow<2> : fast; }
APART void by_result() { returned(); }

APART void enter(unsigned char letter, Job job) { table[letter - 'a'] = job; }
APART void by_index() { table[one](); }

APART void store(Job volatile *to, Job job) { *to = job; }
APART void by_address() { pointed_to(); }

// It has the form of a virtual call.
struct Device {
  const struct Operations { void (*run)(Device *); } *operations;
  __attribute__((noinline)) void run() { operations->run(this); }
};
static void run_slowly(Device *) { slow<5>(); }
static const Device::Operations operations = {run_slowly};
static Device device = {&operations};
APART void by_operations() { device.run(); }

struct Shape {
  virtual void draw() { fast(); }
  __attribute__((noinline)) virtual void draw_twice();
};
struct Named { virtual void name() { port = 7; } };
struct Circle : Named, Shape { void draw() override { slow<6>(); } };
void Shape::draw_twice() { draw(), draw(); }
static Circle circle;
static Shape plain, *volatile shape = &plain;
APART void by_slot() { shape->Shape::draw_twice(); }

APART void unset() {
  if (never)
    never();
}

static void calls_back() { by_argument(), by_result(), by_index(), by_address(), by_operations(), by_slot(); }

int main() {
  pass(slow<1>);
  returned = choose();
  enter('a' + one, slow<3>);
  store(&pointed_to, slow<4>);
  shape = &circle;
  again = calls_back;
  again();
  return 0;
}
