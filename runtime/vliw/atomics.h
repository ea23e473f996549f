/* What clang calls for atomic objects. There is one thread, so the memory orders mean nothing.
 * The names are those of builtins, which C can give only as labels. */

INLINED void atomic_load(size_t size, const void *object, void *into, int order) __asm__("__atomic_load");
INLINED void atomic_store(size_t size, void *object, const void *from, int order) __asm__("__atomic_store");
INLINED void atomic_exchange(size_t size, void *object, const void *from, void *into, int order)
    __asm__("__atomic_exchange");
INLINED bool atomic_compare_exchange(size_t size, void *object, void *expected, const void *desired, int, int)
    __asm__("__atomic_compare_exchange");
INLINED bool atomic_is_lock_free(size_t size, const void *object) __asm__("__atomic_is_lock_free");

void atomic_load(size_t size, const void *object, void *into, int) {
    __builtin_memmove(into, object, size);
}

void atomic_store(size_t size, void *object, const void *from, int) {
    __builtin_memmove(object, from, size);
}

/* Byte by byte, since `from` and `into` may be one place. */
void atomic_exchange(size_t size, void *object, const void *from, void *into, int) {
    for (size_t i = 0; i < size; i++) {
        char old = ((char *)object)[i];
        ((char *)object)[i] = ((const char *)from)[i];
        ((char *)into)[i] = old;
    }
}

bool atomic_compare_exchange(size_t size, void *object, void *expected, const void *desired, int, int) {
    bool is_equal = memcmp(object, expected, size) == 0;
    __builtin_memmove(is_equal ? object : expected, is_equal ? desired : object, size);
    return is_equal;
}

bool atomic_is_lock_free(size_t, const void *) {
    return true;
}
