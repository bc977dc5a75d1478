// Checks that calls return under a cap on memory, and that they start and leave no thread that they shouldn't.
// usage: limits memory|threads
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tmlp.h>
#include <unistd.h>

enum { ITEMS = 12000, WIDTH = 32, USERS = 3000, EVENTS = 30000, GROUPS = 50 };

static uint64_t item_ids[ITEMS], new_ids[ITEMS], event_users[EVENTS], event_items[EVENTS];
static int64_t times[EVENTS], later_times[EVENTS];
static float values[ITEMS * WIDTH];
static uint32_t rows[ITEMS];

static tmlp_options *options;
static tmlp_dataset *dataset, *later;
static tmlp_features *new_items;
static tmlp_model *model;

// The threads that the library has started and not yet joined. These two replace the C library's functions.
static int threads_alive;
static int may_start_threads = 1;

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *), void *argument) {
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
    const int status = may_start_threads ? create(thread, attributes, work, argument) : EAGAIN;
    threads_alive += status == 0;
    return status;
}

int pthread_join(pthread_t thread, void **result) {
    int (*join)(pthread_t, void **);
    *(void **)&join = dlsym(RTLD_NEXT, "pthread_join");
    threads_alive--;
    return join(thread, result);
}

static void set(const char *key, const char *value) { assert(tmlp_options_set(options, key, value, NULL) == TMLP_OK); }

static tmlp_dataset *events_at(const int64_t *when) {
    tmlp_dataset *events;
    const tmlp_ids users = {event_users, NULL, EVENTS}, items = {event_items, NULL, EVENTS};
    assert(tmlp_dataset_new(&events, NULL) == TMLP_OK);
    assert(tmlp_dataset_add_interactions(events, TMLP_TRAIN, &users, &items, when, NULL) == TMLP_OK);
    return events;
}

static tmlp_features *features_of(const uint64_t *ids) {
    tmlp_features *features;
    const tmlp_ids list = {ids, NULL, ITEMS};
    assert(tmlp_features_new("text", &list, values, TMLP_F32, ITEMS, WIDTH, &features, NULL) == TMLP_OK);
    return features;
}

static void make_data(void) {
    for (int at = 0; at < ITEMS; at++) {
        item_ids[at] = at;
        new_ids[at] = ITEMS + at;
    }
    for (int at = 0; at < ITEMS * WIDTH; at++) values[at] = rand() / (float)RAND_MAX + (at / WIDTH % GROUPS == at % WIDTH);
    for (int at = 0; at < EVENTS; at++) {
        event_users[at] = rand() % USERS;
        event_items[at] = rand() % (ITEMS / GROUPS) * GROUPS + event_users[at] % GROUPS;
        times[at] = 1700000000 + at;
        later_times[at] = times[at] + EVENTS;
    }
    dataset = events_at(times);
    later = events_at(later_times);
    assert(tmlp_dataset_add_features(dataset, features_of(item_ids), NULL) == TMLP_OK);
    new_items = features_of(new_ids);
    assert(tmlp_options_new(&options, NULL) == TMLP_OK);
    set("width", "16");
    set("epochs", "1");
    set("refit", "1");
}

static tmlp_status train(tmlp_error **error) { return tmlp_train(dataset, NULL, options, &model, error); }

static tmlp_status save(tmlp_error **error) { return tmlp_model_save(model, "model", options, error); }

static tmlp_status load(tmlp_error **error) { return tmlp_model_load("model", options, &model, error); }

static tmlp_status add_items(tmlp_error **error) {
    const tmlp_features *const features[] = {new_items};
    tmlp_model *grown;
    return tmlp_model_add_items(model, features, 1, options, &grown, error);
}

static tmlp_status update(tmlp_error **error) {
    const tmlp_update changes = {.struct_size = sizeof changes, .dataset = later};
    tmlp_model *updated;
    return tmlp_model_update(model, &changes, options, &updated, error);
}

static tmlp_status rank_everything(tmlp_error **error) {
    const tmlp_ids user = {event_users, NULL, 1};
    const tmlp_query query = {.struct_size = sizeof query, .user = &user};
    tmlp_result result = {.struct_size = sizeof result, .capacity = ITEMS, .rows = rows};
    return tmlp_topn(model, &query, &result, error);
}

static rlim_t address_space(void) {
    FILE *file = fopen("/proc/self/statm", "r");
    unsigned long pages;
    assert(fscanf(file, "%lu", &pages) == 1);
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

// The status of `call` in a child that may take `room` more bytes, or lacks as many if that is negative.
static tmlp_status status_with_room(tmlp_status (*call)(tmlp_error **), long room) {
    const pid_t child = fork();
    if (child == 0) {
        const struct rlimit none_free = {address_space(), RLIM_INFINITY};
        const struct rlimit cap = {none_free.rlim_cur + room, RLIM_INFINITY};
        tmlp_error *error = NULL;
        // Uses up what the C library has kept from earlier calls. Without any room, an error's message needs the rest.
        assert(setrlimit(RLIMIT_AS, &none_free) == 0);
        for (size_t size = 1 << 20; size >= (room < 0 ? 4096 : 64); size /= 4) {
            for (void *volatile block = &error; block;) block = malloc(size);
        }
        assert(setrlimit(RLIMIT_AS, &cap) == 0);
        _exit(call(&error));
    }
    int status;
    assert(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

// Raises the cap until the call succeeds. Before that, it must say that memory has run out.
static void sweep(const char *name, tmlp_status (*call)(tmlp_error **), long first_room, long step) {
    long room = first_room;
    tmlp_status status;
    while ((status = status_with_room(call, room)) == TMLP_NO_MEMORY) room += step + labs(room) / 8;
    if (status != TMLP_OK) printf("%s with %ld bytes of room gives %d\n", name, room, status);
    if (room == first_room) printf("%s never ran out of memory\n", name);
}

static void check_memory(void) {
    const char *const thread_counts[] = {"1", "2"};
    set("threads", "1");
    assert(train(NULL) == TMLP_OK && save(NULL) == TMLP_OK && load(NULL) == TMLP_OK);
    // The library keeps a reserve that covers a query, so this sweep starts below what the process has already.
    sweep("a query", rank_everything, -(64L << 20), 64 << 10);
    for (int at = 0; at < 2; at++) {
        set("threads", thread_counts[at]);
        sweep("loading", load, 0, 256 << 10);
        sweep("adding items", add_items, 0, 256 << 10);
        sweep("an update", update, 0, 256 << 10);
        sweep("training", train, 0, 2 << 20);
    }
}

static void check_threads(void) {
    tmlp_status (*const calls[])(tmlp_error **) = {train, save, load, add_items, update};
    for (size_t at = 0; at < sizeof calls / sizeof *calls; at++) {
        may_start_threads = 0;
        set("threads", "1");
        assert(calls[at](NULL) == TMLP_OK);
        set("threads", "2");
        assert(calls[at](NULL) == TMLP_NO_MEMORY);
        may_start_threads = 1;
        assert(calls[at](NULL) == TMLP_OK);
        assert(threads_alive == 0);
    }
}

int main(int argc, char **argv) {
    assert(argc == 2);
    make_data();
    if (strcmp(argv[1], "memory") == 0) {
        check_memory();
    } else {
        check_threads();
    }
    return 0;
}
