/* The heap, and the stack of variable-length arrays.
 *
 * Alias analysis takes each result of __vliw_allocate and __vliw_push for a new object. So all that knows better is
 * out of line, and volatile where it touches a block. */

enum { HEAP_BYTES = 32 << 20, DYNAMIC_STACK_BYTES = 4 << 20, ALIGNMENT = 16, SIZE_CLASSES = 4 * 26 };

/* It lies ahead of each block. */
struct header {
    alignas(ALIGNMENT) volatile struct header *next_free;
    size_t size, size_class;
};

static alignas(ALIGNMENT) char heap[HEAP_BYTES];
static size_t heap_used;
static volatile struct header *free_lists[SIZE_CLASSES];

/* Sizes are rounded up to one of four steps in each power of two, and a block is reused only for its own size. */
OUT_OF_LINE __attribute__((malloc)) void *__vliw_allocate(size_t size) {
    if (size > HEAP_BYTES)
        return NULL;
    size_t last = size ? size - 1 : 0;
    unsigned step = 29 - __builtin_clz(last | 4 * ALIGNMENT), size_class = 4 * (step - 4) + (last >> step);
    size = ((last >> step) + 1) << step;
    volatile struct header *block = free_lists[size_class];
    if (block) {
        free_lists[size_class] = block->next_free;
    } else {
        if (size + sizeof *block > HEAP_BYTES - heap_used)
            return NULL;
        block = (struct header *)(heap + heap_used);
        heap_used += size + sizeof *block;
        block->size = size;
        block->size_class = size_class;
    }
    return (void *)(block + 1);
}

OUT_OF_LINE void free(void *memory) {
    if (memory) {
        volatile struct header *block = (struct header *)memory - 1;
        block->next_free = free_lists[block->size_class];
        free_lists[block->size_class] = block;
    }
}

INLINED void *malloc(size_t size) {
    return __vliw_allocate(size);
}

INLINED void *calloc(size_t count, size_t size) {
    void *memory = __builtin_mul_overflow(count, size, &size) ? NULL : __vliw_allocate(size);
    return memory ? memset(memory, 0, size) : NULL;
}

OUT_OF_LINE void *realloc(void *memory, size_t size) {
    /* The header lies outside what LLVM takes for the object. */
    size_t room = memory ? ((volatile struct header *)memory)[-1].size : 0;
    if (memory && size <= room)
        return memory;
    void *larger = __vliw_allocate(size);
    if (larger && memory) {
        memcpy(larger, memory, room);
        free(memory);
    }
    return larger;
}

/* These are not static, since the plugin may link their users one at a time. */
char __vliw_dynamic_stack[DYNAMIC_STACK_BYTES];
size_t __vliw_dynamic_used;

OUT_OF_LINE void *__vliw_push(size_t count, size_t size, size_t alignment) {
    size_t start = __vliw_dynamic_used + (-((uintptr_t)__vliw_dynamic_stack + __vliw_dynamic_used) & (alignment - 1));
    uint64_t end = start + (uint64_t)count * size;
    if (end > DYNAMIC_STACK_BYTES)
        __vliw_fail("variable-length arrays and alloca need more than 4 MB\n");
    __vliw_dynamic_used = end;
    return __vliw_dynamic_stack + start;
}

INLINED void *__vliw_mark(void) {
    return __vliw_dynamic_stack + __vliw_dynamic_used;
}

INLINED void __vliw_release(void *mark) {
    __vliw_dynamic_used = (char *)mark - __vliw_dynamic_stack;
}
