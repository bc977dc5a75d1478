// The four calls: prunes, trains, embeds, and prints one user's top ten with their titles.
// usage: demo INTERACTIONS ITEMS TITLES USER NAME=FEATURES...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tmlp.h>

enum { TOP = 10, MOST_MODALITIES = 16, LONGEST_LINE = 4096, LONGEST_TITLE = 60 };

static tmlp_error *error;

static void check(tmlp_status status) {
    if (status == TMLP_OK) return;
    fprintf(stderr, "demo: %s\n", tmlp_error_message(error));
    exit(1);
}

static int32_t show_progress(const tmlp_progress *progress, void *context) {
    (void)context;
    if (progress->kind == TMLP_PROGRESS_EPOCH) {
        fprintf(stderr, "epoch %2d: Recall@20 %.4f\n", (int)progress->done, progress->valid_recall);
    }
    return 0;
}

// Prints an item's title from lines of id, tab, title; or its id if it has none.
static void print_title(FILE *titles, tmlp_text id) {
    char line[LONGEST_LINE];
    rewind(titles);
    while (fgets(line, sizeof line, titles)) {
        if (strncmp(line, id.data, id.size) == 0 && line[id.size] == '\t') {
            const char *title = line + id.size + 1;
            const int length = (int)strcspn(title, "\r\n");
            printf("%.*s", length < LONGEST_TITLE ? length : LONGEST_TITLE, title);
            return;
        }
    }
    printf("%.*s", (int)id.size, id.data);
}

static void recommend(const tmlp_model *model, const char *user_id, FILE *titles) {
    const uint64_t offsets[] = {0, strlen(user_id)};
    const tmlp_ids user = {user_id, offsets, 1};
    const tmlp_query query = {.struct_size = sizeof query, .user = &user};
    tmlp_text names[TOP];
    float scores[TOP];
    uint32_t reasons[TOP];
    tmlp_result result = {
        .struct_size = sizeof result, .capacity = TOP, .names = names, .scores = scores, .reasons = reasons,
    };
    check(tmlp_topn(model, &query, &result, &error));

    printf("top %zu for user %s:\n", result.count, user_id);
    for (size_t at = 0; at < result.count; at++) {
        printf("%6.2f  ", scores[at]);
        print_title(titles, names[at]);
        printf("  (because of ");
        print_title(titles, tmlp_model_item_id(model, reasons[at]));
        printf(")\n");
    }
}

int main(int argc, char **argv) {
    const int has_arguments = argc >= 6 && argc <= 5 + MOST_MODALITIES;
    FILE *titles = has_arguments ? fopen(argv[3], "r") : NULL;
    if (!titles) {
        fprintf(stderr, "usage: demo INTERACTIONS ITEMS TITLES USER NAME=FEATURES...\n");
        return 2;
    }
    tmlp_options *options;
    check(tmlp_options_new(&options, &error));
    check(tmlp_options_set_progress(options, show_progress, NULL, &error));

    tmlp_dataset *dataset;
    tmlp_features *features[MOST_MODALITIES];
    const size_t modalities = (size_t)argc - 5;
    check(tmlp_dataset_new(&dataset, &error));
    check(tmlp_dataset_read_interactions(dataset, TMLP_TRAIN, argv[1], options, &error));
    for (size_t at = 0; at < modalities; at++) {
        const char *name = strtok(argv[5 + at], "=");
        const char *path = strtok(NULL, "");
        check(tmlp_features_read(name, path, argv[2], options, &features[at], &error));
        check(tmlp_dataset_add_features(dataset, features[at], &error));
    }

    tmlp_graph *graph;
    check(tmlp_prune(dataset, options, &graph, &error));
    printf("pruned: %zu edges between %zu items\n", tmlp_graph_edge_count(graph), tmlp_graph_item_count(graph));

    tmlp_model *model;
    check(tmlp_train(dataset, graph, options, &model, &error));
    printf("trained: %zu users, %zu items\n", tmlp_model_user_count(model), tmlp_model_item_count(model));

    // Embeds the catalog from its features alone, as one would new items.
    const tmlp_features *const *given = (const tmlp_features *const *)features;
    size_t rows, width;
    check(tmlp_embed_shape(model, given, modalities, options, &rows, &width, &error));
    float *vectors = malloc(rows * width * sizeof *vectors);
    check(tmlp_embed_items(model, given, modalities, options, vectors, rows * width, &error));
    printf("embedded: %zu items, %zu numbers each\n", rows, width);

    recommend(model, argv[4], titles);

    free(vectors);
    tmlp_model_free(model);
    tmlp_graph_free(graph);
    for (size_t at = 0; at < modalities; at++) tmlp_features_free(features[at]);
    tmlp_dataset_free(dataset);
    tmlp_options_free(options);
    return fclose(titles) != 0;
}
