// Calls every function with each kind of bad argument, and at least once with good ones. It runs under valgrind.
// usage: abi MODEL FEATURES.npy NEIGHBORS.npy INTERACTIONS
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tmlp.h>

static tmlp_error *error;
static int failures;

static void expect(int line, tmlp_status found, tmlp_status wanted, const char *words) {
    const int error_agrees = tmlp_error_status(error) == found && (error == NULL) == (found == TMLP_OK);
    const char *message = tmlp_error_message(error);
    if (found != wanted || !error_agrees || !strstr(message, words)) {
        fprintf(stderr, "line %d: status %d, not %d with \"%s\": %s\n", line, found, wanted, words, message);
        failures++;
    }
    tmlp_error_free(error);
    error = NULL;
}

static void check(int line, int holds, const char *condition) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\n", line, condition);
    failures++;
}

// These call `function` with the remaining arguments, and expect a status and a message that holds `words`.
#define FAILS(wanted, words, function, ...) expect(__LINE__, function(__VA_ARGS__, &error), wanted, words)
#define INVALID(...) FAILS(TMLP_INVALID_ARGUMENT, __VA_ARGS__)
#define OK(...) FAILS(TMLP_OK, "", __VA_ARGS__)
#define CHECK(condition) check(__LINE__, (condition) != 0, #condition)

static const uint64_t numbers[] = {1, 2, 3};
static const uint64_t falling[] = {0, 2, 1};
static const uint64_t huge_offsets[] = {0, UINT64_MAX};
static const tmlp_ids three = {numbers, NULL, 3};
static const tmlp_ids one = {numbers, NULL, 1};
static const tmlp_ids empty = {NULL, NULL, 0};
static const struct {
    tmlp_ids ids;
    const char *words;
} bad_lists[] = {
    {{NULL, NULL, 2}, "NULL"},
    {{"ab", falling, 2}, "offsets decrease"},
    {{"ab", huge_offsets, 1}, "can't have"},
    {{numbers, NULL, SIZE_MAX}, "can't have"},
    {{"ab", falling, SIZE_MAX}, "can't have"},
    {{(const char *)numbers + 1, NULL, 1}, "not aligned"},
};
// Makes the call once for each malformed list, which the arguments refer to as `bad`.
#define EACH_BAD_LIST(function, ...)                                      \
    for (size_t at = 0; at < sizeof bad_lists / sizeof *bad_lists; at++) { \
        const tmlp_ids *bad = &bad_lists[at].ids;                         \
        INVALID(bad_lists[at].words, function, __VA_ARGS__);              \
    }

// A progress callback that counts its calls and cancels.
static int32_t stop(const tmlp_progress *progress, void *context) {
    int *calls = context;
    ++*calls;
    CHECK(progress->struct_size == sizeof *progress);
    return 1;
}

static void test_null_handles(void) {
    CHECK(tmlp_model_width(NULL) == 0);
    CHECK(tmlp_model_item_count(NULL) == 0);
    CHECK(tmlp_model_user_count(NULL) == 0);
    CHECK(tmlp_filter_unknown_count(NULL) == 0);
    CHECK(tmlp_graph_item_count(NULL) == 0);
    CHECK(tmlp_graph_edge_count(NULL) == 0);
    CHECK(tmlp_graph_item_id(NULL, 0).size == 0);
    CHECK(!tmlp_model_item_id(NULL, 0).data);
    CHECK(!tmlp_model_user_id(NULL, 0).data);
    CHECK(!tmlp_model_item_title(NULL, 0).data);
    CHECK(!tmlp_model_metadata(NULL, "x").data);
    CHECK(!tmlp_model_describe(NULL).data);
    CHECK(strlen(tmlp_version()) >= 5);
    tmlp_cancel_request(NULL);
    tmlp_cancel_free(NULL);
    tmlp_options_free(NULL);
    tmlp_features_free(NULL);
    tmlp_dataset_free(NULL);
    tmlp_graph_free(NULL);
    tmlp_model_free(NULL);
    tmlp_filter_free(NULL);
    tmlp_catalog_free(NULL);
    tmlp_rules_free(NULL);
    tmlp_scratch_free(NULL);
    INVALID("out is NULL", tmlp_options_new, NULL);
    INVALID("out is NULL", tmlp_options_copy, NULL, NULL);
    INVALID("out is NULL", tmlp_cancel_new, NULL);
    INVALID("out is NULL", tmlp_dataset_new, NULL);
    INVALID("out is NULL", tmlp_scratch_new, NULL);
    INVALID("out is NULL", tmlp_rules_new, NULL);
    CHECK(tmlp_scratch_new(NULL, NULL) == TMLP_INVALID_ARGUMENT);
}

static void test_options(const tmlp_dataset *dataset, const char *model_path) {
    tmlp_options *options, *copy;
    tmlp_cancel *cancel;
    tmlp_graph *graph = NULL;
    tmlp_model *model = NULL;
    int calls = 0;
    OK(tmlp_options_new, &options);
    OK(tmlp_cancel_new, &cancel);
    INVALID("options is NULL", tmlp_options_set, NULL, "keep", "3");
    INVALID("key is NULL", tmlp_options_set, options, NULL, "3");
    INVALID("value is NULL", tmlp_options_set, options, "keep", NULL);
    INVALID("not UTF-8", tmlp_options_set, options, "\xff", "3");
    INVALID("did you mean \"keep\"", tmlp_options_set, options, "kep", "3");
    INVALID("options is NULL", tmlp_options_set_progress, NULL, stop, NULL);
    INVALID("callback is NULL", tmlp_options_set_progress, options, NULL, NULL);
    INVALID("options is NULL", tmlp_options_set_cancel, NULL, cancel);
    INVALID("cancel is NULL", tmlp_options_set_cancel, options, NULL);
    OK(tmlp_options_set_progress, options, stop, &calls);
    FAILS(TMLP_CANCELLED, "callback", tmlp_prune, dataset, options, &graph);
    OK(tmlp_options_set_cancel, options, cancel);
    OK(tmlp_options_copy, options, &copy);
    tmlp_cancel_request(cancel);
    tmlp_cancel_free(cancel);
    tmlp_options_free(options);
    FAILS(TMLP_CANCELLED, "cancelled", tmlp_model_load, model_path, copy, &model);
    CHECK(calls == 1);
    CHECK(!graph);
    CHECK(!model);
    tmlp_options_free(copy);
}

static tmlp_features *make_features(const char *path) {
    const float values[] = {1, 0, 0, 1, 1, 1};
    const float not_finite[] = {1, NAN};
    const double doubles[] = {1, 2};
    const uint16_t halves[] = {0x3c00, 0x7e00};  // 1 and NaN
    tmlp_features *features = NULL;
    INVALID("name is NULL", tmlp_features_new, NULL, NULL, values, TMLP_F32, 3, 2, &features);
    INVALID("values is NULL", tmlp_features_new, "a", NULL, NULL, TMLP_F32, 3, 2, &features);
    INVALID("out is NULL", tmlp_features_new, "a", NULL, values, TMLP_F32, 3, 2, NULL);
    INVALID("number_type", tmlp_features_new, "a", NULL, values, 9, 3, 2, &features);
    EACH_BAD_LIST(tmlp_features_new, "a", bad, values, TMLP_F32, 3, 2, &features)
    FAILS(TMLP_BAD_INPUT, "empty", tmlp_features_new, "a", NULL, values, TMLP_F32, 0, 2, &features);
    FAILS(TMLP_BAD_INPUT, "empty", tmlp_features_new, "a", NULL, values, TMLP_F32, 3, 0, &features);
    FAILS(TMLP_LIMIT, "limit", tmlp_features_new, "a", NULL, values, TMLP_F32, SIZE_MAX, SIZE_MAX, &features);
    FAILS(TMLP_BAD_INPUT, "3 rows but 1 item ids", tmlp_features_new, "a", &one, values, TMLP_F32, 3, 2, &features);
    FAILS(TMLP_BAD_INPUT, "column 1 is NaN", tmlp_features_new, "a", NULL, not_finite, TMLP_F32, 1, 2, &features);
    FAILS(TMLP_BAD_INPUT, "column 1 is NaN", tmlp_features_new, "a", NULL, halves, TMLP_F16, 1, 2, &features);
    INVALID("name is NULL", tmlp_features_read, NULL, path, NULL, NULL, &features);
    INVALID("path is NULL", tmlp_features_read, "a", NULL, NULL, NULL, &features);
    INVALID("out is NULL", tmlp_features_read, "a", path, NULL, NULL, NULL);
    FAILS(TMLP_IO, "absent", tmlp_features_read, "a", path, "absent", NULL, &features);
    CHECK(!features);
    OK(tmlp_features_new, "a", NULL, doubles, TMLP_F64, 1, 2, &features);
    tmlp_features_free(features);
    OK(tmlp_features_new, "vectors", &three, values, TMLP_F32, 3, 2, &features);
    return features;
}

static tmlp_dataset *make_dataset(const tmlp_features *features, const char *neighbors_path, const char *table_path) {
    const int64_t neighbors[] = {0, 1, 2};
    tmlp_dataset *dataset;
    OK(tmlp_dataset_new, &dataset);
    INVALID("dataset is NULL", tmlp_dataset_add_interactions, NULL, TMLP_TRAIN, &one, &one, NULL);
    INVALID("users is NULL", tmlp_dataset_add_interactions, dataset, TMLP_TRAIN, NULL, &one, NULL);
    INVALID("items is NULL", tmlp_dataset_add_interactions, dataset, TMLP_TRAIN, &one, NULL, NULL);
    INVALID("part is 7", tmlp_dataset_add_interactions, dataset, 7, &one, &one, NULL);
    INVALID("1 users but 3 items", tmlp_dataset_add_interactions, dataset, TMLP_TRAIN, &one, &three, NULL);
    EACH_BAD_LIST(tmlp_dataset_add_interactions, dataset, TMLP_TRAIN, bad, &one, NULL)
#define EVENTS(...) &(tmlp_interactions){.struct_size = sizeof(tmlp_interactions), __VA_ARGS__}
    const float amounts[] = {1, NAN, INFINITY};
    INVALID("dataset is NULL", tmlp_dataset_add, NULL, TMLP_TEST, EVENTS(.users = &one, .items = &one));
    INVALID("interactions is NULL", tmlp_dataset_add, dataset, TMLP_TEST, NULL);
    INVALID("struct_size", tmlp_dataset_add, dataset, TMLP_TEST, &(tmlp_interactions){.users = &one, .items = &one});
    INVALID("1 interactions but 3 kinds", tmlp_dataset_add, dataset, TMLP_TEST, EVENTS(.users = &one, .items = &one, .kinds = &three));
    FAILS(TMLP_BAD_INPUT, "infinite", tmlp_dataset_add, dataset, TMLP_TEST, EVENTS(.users = &three, .items = &three, .amounts = amounts));
    EACH_BAD_LIST(tmlp_dataset_add, dataset, TMLP_TEST, EVENTS(.users = &one, .items = &one, .kinds = bad))
    OK(tmlp_dataset_add, dataset, TMLP_TEST, EVENTS(.users = &one, .items = &one, .amounts = amounts, .kinds = &one));
    OK(tmlp_dataset_add_interactions, dataset, TMLP_VALID, &empty, &empty, NULL);
    OK(tmlp_dataset_add_interactions, dataset, TMLP_TEST, &three, &three, neighbors);
    INVALID("dataset is NULL", tmlp_dataset_read_interactions, NULL, TMLP_TRAIN, table_path, NULL);
    INVALID("path is NULL", tmlp_dataset_read_interactions, dataset, TMLP_TRAIN, NULL, NULL);
    OK(tmlp_dataset_read_interactions, dataset, TMLP_TRAIN, table_path, NULL);
    INVALID("dataset is NULL", tmlp_dataset_add_features, NULL, features);
    INVALID("features is NULL", tmlp_dataset_add_features, dataset, NULL);
    OK(tmlp_dataset_add_features, dataset, features);
    INVALID("given twice", tmlp_dataset_add_features, dataset, features);
    INVALID("dataset is NULL", tmlp_dataset_add_neighbors, NULL, "b", NULL, neighbors, 3, 1);
    INVALID("name is NULL", tmlp_dataset_add_neighbors, dataset, NULL, NULL, neighbors, 3, 1);
    INVALID("neighbors is NULL", tmlp_dataset_add_neighbors, dataset, "b", NULL, NULL, 3, 1);
    INVALID("can't have", tmlp_dataset_add_neighbors, dataset, "b", NULL, neighbors, SIZE_MAX, 2);
    FAILS(TMLP_BAD_INPUT, "rows of 0", tmlp_dataset_add_neighbors, dataset, "b", NULL, neighbors, 3, 0);
    FAILS(TMLP_BAD_INPUT, "only 1 rows", tmlp_dataset_add_neighbors, dataset, "b", NULL, neighbors, 1, 3);
    EACH_BAD_LIST(tmlp_dataset_add_neighbors, dataset, "b", bad, neighbors, 3, 1)
    OK(tmlp_dataset_add_neighbors, dataset, "b", &three, neighbors, 3, 1);
    INVALID("dataset is NULL", tmlp_dataset_read_neighbors, NULL, "c", neighbors_path, NULL, NULL);
    INVALID("name is NULL", tmlp_dataset_read_neighbors, dataset, NULL, neighbors_path, NULL, NULL);
    INVALID("path is NULL", tmlp_dataset_read_neighbors, dataset, "c", NULL, NULL, NULL);
    OK(tmlp_dataset_read_neighbors, dataset, "c", neighbors_path, NULL, NULL);
    return dataset;
}

static void test_graph_and_training(const tmlp_dataset *dataset) {
    tmlp_graph *graph, *loaded;
    tmlp_model *model = NULL;
    tmlp_edge edges[16];
    INVALID("dataset is NULL", tmlp_prune, NULL, NULL, &graph);
    INVALID("out is NULL", tmlp_prune, dataset, NULL, NULL);
    OK(tmlp_prune, dataset, NULL, &graph);
    INVALID("graph is NULL", tmlp_graph_edges, NULL, edges, 16);
    INVALID("out is NULL", tmlp_graph_edges, graph, NULL, 16);
    INVALID("capacity is 1", tmlp_graph_edges, graph, edges, 1);
    OK(tmlp_graph_edges, graph, edges, 16);
    CHECK(tmlp_graph_item_id(graph, edges[0].item).data[0] == '1');
    CHECK(!tmlp_graph_item_id(graph, 99).data);
    INVALID("graph is NULL", tmlp_graph_save, NULL, "graph.tsv", NULL);
    INVALID("path is NULL", tmlp_graph_save, graph, NULL, NULL);
    OK(tmlp_graph_save, graph, "graph.tsv", NULL);
    INVALID("path is NULL", tmlp_graph_load, NULL, NULL, &loaded);
    INVALID("out is NULL", tmlp_graph_load, "graph.tsv", NULL, NULL);
    OK(tmlp_graph_load, "graph.tsv", NULL, &loaded);
    CHECK(tmlp_graph_edge_count(loaded) == tmlp_graph_edge_count(graph));
    const uint32_t last_row = (uint32_t)tmlp_graph_item_count(graph) - 1;
    CHECK(tmlp_graph_item_id(graph, last_row).data);
    CHECK(!tmlp_graph_item_id(graph, last_row + 1).data);
    INVALID("dataset is NULL", tmlp_train, NULL, graph, NULL, &model);
    INVALID("out is NULL", tmlp_train, dataset, graph, NULL, NULL);
    FAILS(tmlp_can_train() ? TMLP_OK : TMLP_UNSUPPORTED, "", tmlp_train, dataset, graph, NULL, &model);
    tmlp_graph_free(graph);
    tmlp_graph_free(loaded);
    tmlp_model_free(model);
}

static void test_model(const tmlp_model *model, const tmlp_features *vectors, const tmlp_dataset *dataset) {
    tmlp_model *other;
    uint32_t rows[3];
    float values[3 * 64];
    tmlp_evaluation figures = {.struct_size = sizeof figures};
    tmlp_evaluation unsized = {0};
    INVALID("path is NULL", tmlp_model_load, NULL, NULL, &other);
    INVALID("out is NULL", tmlp_model_load, "graph.tsv", NULL, NULL);
    FAILS(TMLP_NOT_A_MODEL, "graph.tsv", tmlp_model_load, "graph.tsv", NULL, &other);
    INVALID("model is NULL", tmlp_model_save, NULL, "model", NULL);
    INVALID("path is NULL", tmlp_model_save, model, NULL, NULL);
    FAILS(TMLP_IO, "", tmlp_model_save, model, "", NULL);
    OK(tmlp_model_save, model, "model", NULL);
    INVALID("items is NULL", tmlp_model_from_vectors, NULL, NULL, NULL, NULL, &other);
    INVALID("out is NULL", tmlp_model_from_vectors, vectors, NULL, NULL, NULL, NULL);
    OK(tmlp_model_from_vectors, vectors, vectors, dataset, NULL, &other);
    tmlp_model_free(other);
    CHECK(!tmlp_model_item_id(model, TMLP_NO_ROW).data);
    CHECK(!tmlp_model_user_id(model, 9999).data);
    CHECK(!tmlp_model_metadata(model, NULL).data);
    CHECK(tmlp_model_item_id(model, 0).size > 0);
    CHECK(tmlp_model_user_id(model, 0).size > 0);
    CHECK(tmlp_model_describe(model).data[0] == '{');
    CHECK(tmlp_model_metadata(model, "purpose").size > 0);
    INVALID("model is NULL", tmlp_model_item_rows, NULL, &three, rows, 3);
    INVALID("items is NULL", tmlp_model_item_rows, model, NULL, rows, 3);
    INVALID("out is NULL", tmlp_model_item_rows, model, &three, NULL, 3);
    INVALID("capacity is 2", tmlp_model_item_rows, model, &three, rows, 2);
    EACH_BAD_LIST(tmlp_model_item_rows, model, bad, rows, 3)
    OK(tmlp_model_item_rows, model, &empty, NULL, 0);
    for (int users = 0; users < 2; users++) {
        tmlp_status (*const copy)(const tmlp_model *, const tmlp_ids *, float *, size_t, tmlp_error **) =
            users ? tmlp_model_user_vectors : tmlp_model_item_vectors;
        INVALID("model is NULL", copy, NULL, &three, values, 3 * 64);
        INVALID("out is NULL", copy, model, &three, NULL, 3 * 64);
        INVALID("capacity is 192", copy, model, NULL, values, 3 * 64);
        EACH_BAD_LIST(copy, model, bad, values, 3 * 64)
        OK(copy, model, &three, values, 3 * 64);
    }
    INVALID("model is NULL", tmlp_evaluate, NULL, dataset, NULL, &figures);
    INVALID("dataset is NULL", tmlp_evaluate, model, NULL, NULL, &figures);
    INVALID("out is NULL", tmlp_evaluate, model, dataset, NULL, NULL);
    INVALID("struct_size is 0", tmlp_evaluate, model, dataset, NULL, &unsized);
    OK(tmlp_evaluate, model, dataset, NULL, &figures);
    CHECK(figures.users + figures.repeats + figures.learned == 3);
    CHECK(figures.coverage[2] > figures.coverage[0]);
}

static void test_new_items(const tmlp_model *model, const char *path) {
    tmlp_features *text;
    tmlp_model *grown;
    size_t rows, width;
    float values[2 * 64];
    OK(tmlp_features_read, "text", path, NULL, NULL, &text);
    const tmlp_features *const given[] = {text, NULL};
    INVALID("model is NULL", tmlp_embed_shape, NULL, given, 1, NULL, &rows, &width);
    INVALID("rows is NULL", tmlp_embed_shape, model, given, 1, NULL, NULL, &width);
    INVALID("width is NULL", tmlp_embed_shape, model, given, 1, NULL, &rows, NULL);
    OK(tmlp_embed_shape, model, given, 1, NULL, &rows, &width);
    INVALID("model is NULL", tmlp_embed_items, NULL, given, 1, NULL, values, 2 * 64);
    INVALID("features is NULL", tmlp_embed_items, model, NULL, 1, NULL, values, 2 * 64);
    INVALID("an element is NULL", tmlp_embed_items, model, given, 2, NULL, values, 2 * 64);
    INVALID("no features", tmlp_embed_items, model, given, 0, NULL, values, 2 * 64);
    INVALID("out is NULL", tmlp_embed_items, model, given, 1, NULL, NULL, 2 * 64);
    INVALID("capacity", tmlp_embed_items, model, given, 1, NULL, values, rows * width - 1);
    OK(tmlp_embed_items, model, given, 1, NULL, values, rows * width);
    INVALID("model is NULL", tmlp_model_add_items, NULL, given, 1, NULL, &grown);
    INVALID("features is NULL", tmlp_model_add_items, model, NULL, 1, NULL, &grown);
    INVALID("no features", tmlp_model_add_items, model, NULL, 0, NULL, &grown);
    INVALID("out is NULL", tmlp_model_add_items, model, given, 1, NULL, NULL);
    tmlp_features_free(text);

    const uint64_t new_numbers[] = {1000, 1001};
    const tmlp_ids new_ids = {new_numbers, NULL, 2};
    tmlp_features *vectors;
    OK(tmlp_features_new, "vectors", &new_ids, values, TMLP_F32, rows, width, &vectors);
    const tmlp_features *const new_items[] = {vectors};
    OK(tmlp_model_add_items, model, new_items, 1, NULL, &grown);
    CHECK(tmlp_model_item_count(grown) == tmlp_model_item_count(model) + 2);
    CHECK(tmlp_model_user_count(grown) == tmlp_model_user_count(model));
    CHECK(tmlp_model_width(grown) == width);
    tmlp_features_free(vectors);
    tmlp_model_free(grown);

    tmlp_dataset *events;
    OK(tmlp_dataset_new, &events);
    OK(tmlp_dataset_add_interactions, events, TMLP_TRAIN, &new_ids, &new_ids, NULL);
    const tmlp_update update = {.struct_size = sizeof update, .dataset = events, .remove_items = &one, .remove_users = &one};
    INVALID("model is NULL", tmlp_model_update, NULL, &update, NULL, &grown);
    INVALID("update is NULL", tmlp_model_update, model, NULL, NULL, &grown);
    INVALID("struct_size", tmlp_model_update, model, &(tmlp_update){.dataset = events}, NULL, &grown);
    INVALID("out is NULL", tmlp_model_update, model, &update, NULL, NULL);
    OK(tmlp_model_update, model, &update, NULL, &grown);
    CHECK(tmlp_model_item_count(grown) == tmlp_model_item_count(model) + 2);
    CHECK(tmlp_model_user_count(grown) == tmlp_model_user_count(model) + 1);
    tmlp_dataset_free(events);
    tmlp_model_free(grown);
}

// A copy in a block of exactly `size` bytes, so that valgrind sees any access past a short struct.
static void *with_size(const void *whole, size_t whole_size, size_t size) {
    void *copy = calloc(1, size);
    memcpy(copy, whole, size < whole_size ? size : whole_size);
    memcpy(copy, &size, sizeof size);
    return copy;
}

static void test_struct_sizes(const tmlp_model *model, tmlp_query query, tmlp_result result) {
    const size_t query_sizes[] = {offsetof(tmlp_query, history), offsetof(tmlp_query, history_times), sizeof query + 16};
    const size_t result_sizes[] = {offsetof(tmlp_result, ids), offsetof(tmlp_result, reasons), sizeof result + 16};
    for (int at = 0; at < 3; at++) {
        tmlp_query *other_query = with_size(&query, sizeof query, query_sizes[at]);
        tmlp_result *other_result = with_size(&result, sizeof result, result_sizes[at]);
        OK(tmlp_topn, model, other_query, other_result);
        CHECK(other_result->count == result.capacity);
        if (query_sizes[at] > sizeof query) {
            // Sets a byte of a field that only a later version has.
            ((char *)other_query)[sizeof query + 9] = 1;
            ((char *)other_result)[sizeof result] = 1;
            FAILS(TMLP_UNSUPPORTED, "query sets a field", tmlp_topn, model, other_query, &result);
            FAILS(TMLP_UNSUPPORTED, "result sets a field", tmlp_topn, model, &query, other_result);
        }
        free(other_query);
        free(other_result);
    }
    const size_t wrong[] = {0, 8, 44, SIZE_MAX};
    for (int at = 0; at < 4; at++) {
        tmlp_query wrong_query = query;
        tmlp_result wrong_result = result;
        wrong_query.struct_size = wrong_result.struct_size = wrong[at];
        INVALID("query: struct_size", tmlp_topn, model, &wrong_query, &result);
        INVALID("result: struct_size", tmlp_score, model, &query, &wrong_result);
    }
}

static void test_queries(const tmlp_model *model) {
    uint32_t rows[3];
    uint64_t ids[3];
    float scores[3];
    tmlp_filter *filter;
    const tmlp_filter *const no_filter = NULL;
    const tmlp_query query = {.struct_size = sizeof query, .user = &one};
    tmlp_result result = {.struct_size = sizeof result, .capacity = 3, .rows = rows, .scores = scores, .ids = ids};
    tmlp_result no_columns = {.struct_size = sizeof result, .capacity = 3};
    tmlp_result no_room = {.struct_size = sizeof result};
#define QUERY(...) &(tmlp_query){.struct_size = sizeof query, __VA_ARGS__}
    test_struct_sizes(model, query, result);
    INVALID("model is NULL", tmlp_filter_new, NULL, TMLP_ALLOW, &three, &filter);
    INVALID("items is NULL", tmlp_filter_new, model, TMLP_ALLOW, NULL, &filter);
    INVALID("out is NULL", tmlp_filter_new, model, TMLP_ALLOW, &three, NULL);
    INVALID("kind is 2", tmlp_filter_new, model, 2, &three, &filter);
    EACH_BAD_LIST(tmlp_filter_new, model, TMLP_DENY, bad, &filter)
    for (int scoring = 0; scoring < 2; scoring++) {
        tmlp_status (*const ask)(const tmlp_model *, const tmlp_query *, tmlp_result *, tmlp_error **) =
            scoring ? tmlp_score : tmlp_topn;
        INVALID("model is NULL", ask, NULL, &query, &result);
        INVALID("query is NULL", ask, model, NULL, &result);
        INVALID("result is NULL", ask, model, &query, NULL);
        INVALID("all NULL", ask, model, &query, &no_columns);
        INVALID("one id, not 3", ask, model, QUERY(.user = &three), &result);
        INVALID("one id, not 0", ask, model, QUERY(.like = &empty), &result);
        INVALID("vector is NULL", ask, model, QUERY(.vector_width = 4), &result);
        INVALID("has 0 numbers", ask, model, QUERY(.vector = scores, .candidates = &one), &result);
        INVALID("filters is NULL", ask, model, QUERY(.user = &one, .filter_count = 1), &result);
        INVALID("an element is NULL", ask, model, QUERY(.user = &one, .filters = &no_filter, .filter_count = 1), &result);
        FAILS(TMLP_UNSUPPORTED, "flags", ask, model, QUERY(.user = &one, .flags = 1 << 30), &result);
        INVALID("history_times is NULL", ask, model, QUERY(.history = &one, .history_time_count = 1), &result);
        INVALID("history_amounts is NULL", ask, model, QUERY(.history = &one, .history_amount_count = 1), &result);
        INVALID("1 items but 3 kinds", ask, model, QUERY(.history = &one, .history_kinds = &three, .candidates = &one), &result);
        EACH_BAD_LIST(ask, model, QUERY(.history = &one, .history_kinds = bad), &result)
        EACH_BAD_LIST(ask, model, QUERY(.user = bad), &result)
        EACH_BAD_LIST(ask, model, QUERY(.history = bad), &result)
        EACH_BAD_LIST(ask, model, QUERY(.user = &one, .exclude = bad), &result)
        EACH_BAD_LIST(ask, model, QUERY(.user = &one, .candidates = bad), &result)
        CHECK(result.count == 0);
        OK(ask, model, QUERY(.user = &one, .candidates = &empty), &result);
    }
    FAILS(TMLP_LIMIT, "limit", tmlp_topn, model, QUERY(.user = &one, .offset = SIZE_MAX), &result);
    OK(tmlp_topn, model, &query, &no_room);
    INVALID("needs candidates", tmlp_score, model, &query, &result);
    INVALID("room for 0 scores", tmlp_score, model, QUERY(.user = &one, .candidates = &three), &no_room);

    const tmlp_query *queries[] = {&query, QUERY(.history = &empty), NULL};
    tmlp_result *results[] = {&result, &no_room, &no_room};
    tmlp_status statuses[3];
    INVALID("model is NULL", tmlp_topn_batch, NULL, queries, results, statuses, 2, NULL);
    INVALID("queries is NULL", tmlp_topn_batch, model, NULL, results, statuses, 2, NULL);
    INVALID("results is NULL", tmlp_topn_batch, model, queries, NULL, statuses, 2, NULL);
    INVALID("statuses is NULL", tmlp_topn_batch, model, queries, results, NULL, 2, NULL);
    INVALID("query 2: query is NULL", tmlp_topn_batch, model, queries, results, statuses, 3, NULL);
    OK(tmlp_topn_batch, model, NULL, NULL, NULL, 0, NULL);
    OK(tmlp_topn_batch, model, queries, results, statuses, 2, NULL);
    CHECK(statuses[0] == TMLP_OK);
    CHECK(statuses[1] == TMLP_NOT_FOUND);
    CHECK(result.count == 3);
    CHECK(scores[0] >= scores[2]);
}

static void test_filter_and_scratch(const tmlp_model *model) {
    const uint64_t known_and_unknown[] = {2, 9999};
    const tmlp_ids allowed = {known_and_unknown, NULL, 2};
    tmlp_filter *filter;
    tmlp_scratch *scratch;
    OK(tmlp_filter_new, model, TMLP_ALLOW, &allowed, &filter);
    OK(tmlp_scratch_new, &scratch);
    CHECK(tmlp_filter_unknown_count(filter) == 1);

    const tmlp_filter *const filters[] = {filter};
    const tmlp_query query = {
        .struct_size = sizeof query,
        .user = &one,
        .scratch = scratch,
        .filters = filters,
        .filter_count = 1,
        .flags = TMLP_INCLUDE_SEEN,
    };
    uint64_t ids[3];
    tmlp_result result = {.struct_size = sizeof result, .capacity = 3, .ids = ids};
    OK(tmlp_topn, model, &query, &result);
    CHECK(result.count == 1);
    CHECK(ids[0] == 2);
    tmlp_scratch_free(scratch);
    tmlp_filter_free(filter);
}

static tmlp_catalog *make_catalog(const char *table_path) {
    const double prices[] = {5, NAN, 20};
    const double infinite[] = {1, 2, INFINITY};
    const tmlp_ids titles = {"Red kettleBlue tent", (const uint64_t[]){0, 10, 10, 19}, 3};
    tmlp_catalog *catalog;
    INVALID("path is NULL", tmlp_catalog_read, NULL, NULL, &catalog);
    INVALID("out is NULL", tmlp_catalog_read, table_path, NULL, NULL);
    OK(tmlp_catalog_read, table_path, NULL, &catalog);
    tmlp_catalog_free(catalog);
    INVALID("items is NULL", tmlp_catalog_new, NULL, &catalog);
    INVALID("out is NULL", tmlp_catalog_new, &three, NULL);
    FAILS(TMLP_BAD_INPUT, "no items", tmlp_catalog_new, &empty, &catalog);
    EACH_BAD_LIST(tmlp_catalog_new, bad, &catalog)
    OK(tmlp_catalog_new, &three, &catalog);
    INVALID("catalog is NULL", tmlp_catalog_add_text, NULL, "title", &titles);
    INVALID("name is NULL", tmlp_catalog_add_text, catalog, NULL, &titles);
    INVALID("values is NULL", tmlp_catalog_add_text, catalog, "title", NULL);
    INVALID("1 values for 3 items", tmlp_catalog_add_text, catalog, "title", &one);
    EACH_BAD_LIST(tmlp_catalog_add_text, catalog, "title", bad)
    OK(tmlp_catalog_add_text, catalog, "title", &titles);
    INVALID("catalog is NULL", tmlp_catalog_add_numbers, NULL, "price", prices, 3);
    INVALID("name is NULL", tmlp_catalog_add_numbers, catalog, NULL, prices, 3);
    INVALID("values is NULL", tmlp_catalog_add_numbers, catalog, "price", NULL, 3);
    FAILS(TMLP_BAD_INPUT, "inf", tmlp_catalog_add_numbers, catalog, "price", infinite, 3);
    FAILS(TMLP_BAD_INPUT, "two columns", tmlp_catalog_add_numbers, catalog, "title", prices, 3);
    OK(tmlp_catalog_add_numbers, catalog, "price", prices, 3);
    return catalog;
}

static tmlp_rules *make_rules(void) {
    tmlp_rules *rules;
    OK(tmlp_rules_new, &rules);
    INVALID("rules is NULL", tmlp_rules_where, NULL, "price>1");
    INVALID("condition is NULL", tmlp_rules_where, rules, NULL);
    INVALID("is empty", tmlp_rules_where, rules, "price>");
    OK(tmlp_rules_where, rules, "price>1");
    INVALID("rules is NULL", tmlp_rules_max_per, NULL, "price", 1);
    INVALID("attribute is NULL", tmlp_rules_max_per, rules, NULL, 1);
    INVALID("at least 1", tmlp_rules_max_per, rules, "price", 0);
    OK(tmlp_rules_max_per, rules, "price", SIZE_MAX);
    INVALID("rules is NULL", tmlp_rules_boost, NULL, "price>9", 2);
    INVALID("condition is NULL", tmlp_rules_boost, rules, NULL, 2);
    INVALID("factor is NaN", tmlp_rules_boost, rules, "price>9", NAN);
    OK(tmlp_rules_boost, rules, "price>9", 1e9f);
    INVALID("rules is NULL", tmlp_rules_boost_items, NULL, &one, 2);
    INVALID("items is NULL", tmlp_rules_boost_items, rules, NULL, 2);
    EACH_BAD_LIST(tmlp_rules_boost_items, rules, bad, 2)
    OK(tmlp_rules_boost_items, rules, &one, 2);
    return rules;
}

static void test_catalog_and_rules(const tmlp_model *model, tmlp_dataset *dataset, const char *table_path) {
    tmlp_catalog *catalog = make_catalog(table_path);
    tmlp_model *updated;
    INVALID("dataset is NULL", tmlp_dataset_add_catalog, NULL, catalog);
    INVALID("catalog is NULL", tmlp_dataset_add_catalog, dataset, NULL);
    OK(tmlp_dataset_add_catalog, dataset, catalog);
    INVALID("has a catalog already", tmlp_dataset_add_catalog, dataset, catalog);
    INVALID("model is NULL", tmlp_model_add_catalog, NULL, catalog, NULL, 0, NULL, &updated);
    INVALID("catalog is NULL", tmlp_model_add_catalog, model, NULL, NULL, 0, NULL, &updated);
    INVALID("features is NULL", tmlp_model_add_catalog, model, catalog, NULL, 1, NULL, &updated);
    INVALID("out is NULL", tmlp_model_add_catalog, model, catalog, NULL, 0, NULL, NULL);
    OK(tmlp_model_add_catalog, model, catalog, NULL, 0, NULL, &updated);
    tmlp_catalog_free(catalog);

    tmlp_rules *rules = make_rules();
    const tmlp_query query = {.struct_size = sizeof query, .user = &one, .rules = rules, .flags = TMLP_INCLUDE_SEEN};
    uint32_t rows[3];
    uint64_t ids[3];
    tmlp_result result = {.struct_size = sizeof result, .capacity = 3, .rows = rows, .ids = ids};
    INVALID("no attribute \"price\"", tmlp_topn, model, &query, &result);
    OK(tmlp_topn, updated, &query, &result);
    CHECK(result.count == 2);
    CHECK(ids[0] == 3);
    CHECK(tmlp_model_item_title(updated, rows[0]).size == strlen("Blue tent"));
    CHECK(!tmlp_model_item_title(updated, TMLP_NO_ROW).data);
    tmlp_rules_free(rules);
    tmlp_model_free(updated);
}

int main(int argc, char **argv) {
    if (argc != 5) return 2;
    test_null_handles();
    tmlp_features *vectors = make_features(argv[2]);
    tmlp_dataset *dataset = make_dataset(vectors, argv[3], argv[4]);
    tmlp_model *model;
    OK(tmlp_model_load, argv[1], NULL, &model);
    test_options(dataset, argv[1]);
    test_graph_and_training(dataset);
    test_model(model, vectors, dataset);
    test_new_items(model, argv[2]);
    test_queries(model);
    test_filter_and_scratch(model);
    test_catalog_and_rules(model, dataset, argv[4]);
    tmlp_features_free(vectors);
    tmlp_dataset_free(dataset);
    tmlp_model_free(model);
    return failures != 0;
}
