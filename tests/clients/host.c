// Checks that warm queries allocate nothing, and that queries work in a forked child.
// usage: host MODEL
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <tmlp.h>
#include <unistd.h>

// glibc's own allocator. The functions below replace the public ones, to count each thread's allocations.
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static __thread size_t allocations;

void *malloc(size_t size) {
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size) {
    allocations++;
    return __libc_realloc(old, size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    allocations++;
    *out = __libc_memalign(alignment, size);
    return *out ? 0 : ENOMEM;
}

enum { TOP = 10, KINDS = 10 };

static tmlp_model *model;
static tmlp_filter *filter;
static tmlp_rules *rules;
static int stopping;

// Asks one of each kind of query, and returns a digest of the answers.
static uint64_t ask_everything(tmlp_scratch *scratch) {
    static const uint64_t numbers[] = {7, 3, 900, 40, 41, 123456};
    const tmlp_ids one = {numbers, NULL, 1};
    const tmlp_ids some = {numbers, NULL, 6};
    const tmlp_ids stranger = {numbers + 5, NULL, 1};
    const float vector[64] = {1, -1, 2};
    tmlp_query queries[KINDS] = {
        {.user = &one},
        {.history = &some},
        {.user = &one, .history = &some, .offset = 3},
        {.like = &one, .exclude = &some},
        {.vector = vector, .vector_width = tmlp_model_width(model)},
        {.user = &stranger, .flags = TMLP_FALLBACK},
        {.user = &one, .filters = (const tmlp_filter *const *)&filter, .filter_count = 1},
        {.user = &one, .rules = rules},
        {.user = &stranger, .rules = rules, .flags = TMLP_FALLBACK},
        {.user = &one, .candidates = &some},
    };
    uint32_t rows[TOP], reasons[TOP];
    uint64_t ids[TOP];
    uint64_t digest = 0;
    float scores[TOP];
    tmlp_result result = {
        .struct_size = sizeof result, .capacity = TOP, .rows = rows, .scores = scores, .ids = ids, .reasons = reasons,
    };
    for (int kind = 0; kind < KINDS; kind++) {
        queries[kind].struct_size = sizeof *queries;
        queries[kind].scratch = scratch;
        assert(tmlp_topn(model, &queries[kind], &result, NULL) == TMLP_OK);
        assert(result.count > 0);
        for (size_t at = 0; at < result.count; at++) digest = digest * 1000003 + ids[at] + reasons[at];
    }
    assert(tmlp_score(model, &queries[KINDS - 1], &result, NULL) == TMLP_OK);
    return digest;
}

static void *keep_asking(void *expected) {
    while (!__atomic_load_n(&stopping, __ATOMIC_RELAXED)) assert(ask_everything(NULL) == *(uint64_t *)expected);
    return NULL;
}

static void ask_in_a_batch(void) {
    const tmlp_query query = {.struct_size = sizeof query, .flags = TMLP_FALLBACK};
    const tmlp_query *queries = &query;
    uint32_t row;
    tmlp_result result = {.struct_size = sizeof result, .capacity = 1, .rows = &row};
    tmlp_result *results = &result;
    tmlp_status status;
    assert(tmlp_topn_batch(model, &queries, &results, &status, 1, NULL, NULL) == TMLP_OK);
    assert(result.count == 1);
}

// Gives the model's first items a size, and makes rules about it.
static void add_rules(void) {
    enum { COUNT = 100 };
    uint64_t items[COUNT];
    double sizes[COUNT];
    tmlp_catalog *catalog;
    for (int at = 0; at < COUNT; at++) {
        items[at] = at;
        sizes[at] = at % 7;
    }
    assert(tmlp_catalog_new(&(tmlp_ids){items, NULL, COUNT}, &catalog, NULL) == TMLP_OK);
    assert(tmlp_catalog_add_numbers(catalog, "size", sizes, COUNT, NULL) == TMLP_OK);
    assert(tmlp_model_add_catalog(model, catalog, NULL, 0, NULL, &model, NULL) == TMLP_OK);
    assert(tmlp_rules_new(&rules, NULL) == TMLP_OK);
    assert(tmlp_rules_where(rules, "size>0", NULL) == TMLP_OK);
    assert(tmlp_rules_max_per(rules, "size", 2, NULL) == TMLP_OK);
    assert(tmlp_rules_boost(rules, "size=3", 2, NULL) == TMLP_OK);
}

int main(int argc, char **argv) {
    const uint64_t denied[] = {1, 2};
    tmlp_scratch *scratch;
    assert(argc == 2);
    assert(tmlp_model_load(argv[1], NULL, &model, NULL) == TMLP_OK);
    assert(tmlp_scratch_new(&scratch, NULL) == TMLP_OK);
    assert(tmlp_filter_new(model, TMLP_DENY, &(tmlp_ids){denied, NULL, 2}, &filter, NULL) == TMLP_OK);
    add_rules();

    allocations = 0;
    uint64_t expected = ask_everything(scratch);
    const size_t cold = allocations;
    assert(ask_everything(scratch) == expected);
    printf("cold queries allocate: %s; warm ones: %zu times\n", cold ? "yes" : "no", allocations - cold);

    // The children are forked while other threads are in the middle of queries.
    pthread_t threads[4];
    ask_in_a_batch();
    for (int at = 0; at < 4; at++) assert(pthread_create(&threads[at], NULL, keep_asking, &expected) == 0);
    for (int round = 0; round < 20; round++) {
        int status;
        const pid_t child = fork();
        if (child == 0) {
            alarm(60);  // Ends a child that waits for a lock which one of the parent's threads held.
            ask_in_a_batch();
            _exit(ask_everything(NULL) != expected);
        }
        assert(waitpid(child, &status, 0) == child);
        assert(status == 0);
    }
    __atomic_store_n(&stopping, 1, __ATOMIC_RELAXED);
    for (int at = 0; at < 4; at++) pthread_join(threads[at], NULL);
    return 0;
}
