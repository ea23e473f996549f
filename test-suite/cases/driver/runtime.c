// The runtime of speculative loops reaches every link that may need it, and changes no other.

// The archive defines only its entry points, and has no debugging information.
// RUN: llvm-nm -gUj "$(takt config --runtime)" | grep -v -e : -e '^$' >defined; \
// RUN: grep takt_enter defined; not grep -v ^takt_ defined; \
// RUN: llvm-readelf -S "$(takt config --runtime)" | not grep -F .debug

// RUN: clang -O2 -fPIC -c %s -o plain.o; \
// RUN: for kind in -pie -shared -static; do \
// RUN:   clang $kind plain.o -o stock; takt-cc $kind plain.o -o ours; cmp stock ours; \
// RUN: done

// RUN: clang -fPIC -DUSES -c %s -o uses.o; \
// RUN: for kind in -no-pie -static -static-pie -flto '-xc++ /dev/null'; do \
// RUN:   takt-cc uses.o $kind -o uses; TAKT_THREADS=many ./uses 2>&1 | grep "TAKT_THREADS is 'many'"; \
// RUN: done; \
// RUN: takt-cc -shared -Wl,-z,defs,-z,text uses.o -o uses.so; \
// RUN: takt-cc -r -ftakt-speculate uses.o -o part.o; llvm-nm part.o | grep 'U takt_pause'; \
// RUN: not takt-cc -nodefaultlibs uses.o -lc 2>&1 | grep takt_pause; \
// RUN: takt-cc -nodefaultlibs -ftakt-speculate uses.o -lc

// The flag forces it in, and the last flag counts.
// RUN: takt-cc plain.o -fno-takt-speculate -ftakt-speculate -o forced; TAKT_PROFILE=forced.json ./forced; \
// RUN: grep '"regions"' forced.json; \
// RUN: takt-cc plain.o -ftakt-speculate -fno-takt-speculate -o left; llvm-nm left | not grep takt_

// RUN: for target in -mmcu=atmega8 -m32 --target=x86_64-linux-musl --target=aarch64-none-elf; do \
// RUN:   not takt-cc $target -ftakt-speculate -c %s 2>&1 | grep 'speculative loops run only on x86_64-linux-gnu'; \
// RUN: done

void takt_pause(void);

int main(void) {
#ifdef USES
  takt_pause();
#endif
  return 0;
}
