// tmlp: a multimodal recommender that lives inside your process.
// Link libtmlp to do everything, or the smaller libtmlp_serve to do everything but train. Both need only the C runtime,
// unless libtmlp was built to train on a GPU (make CUDA=1): then it needs libtorch too, which is installed beside it.
//
// These rules hold for every function.
//
// Errors    A call that can fail returns a status. Unless its last argument is NULL, it also stores there NULL on
//           success, or an error, which you free. A failed call changes nothing else and leaks nothing.
// NULL      A pointer may be NULL where its comment says so, and where it points to zero elements. `options` may always
//           be NULL, for the defaults. Any other NULL is TMLP_INVALID_ARGUMENT; a getter returns zero for it.
// Handles   Each has one _free, which accepts NULL. They may be freed in any order: none depends on another. Calls copy
//           or share what they keep, so your buffers are yours again when they return.
// Structs   Zero the struct and set struct_size to its sizeof. Zero is every field's default. Later releases only add
//           fields at the end, and a library refuses a nonzero field that it doesn't know.
// Ids       They are yours: any bytes, or integers. An integer equals its canonical decimal: 42 is "42", not "0042".
// Threads   Long calls start threads of their own and join them before returning. Queries run on the caller's thread.
// The host  The library prints nothing, handles no signal, sets no environment variable, and lets no panic or exception
//           out.

#ifndef TMLP_H
#define TMLP_H

// Generated from tmlp-sys by `make generate`.

#include <stddef.h>
#include <stdint.h>

// Stands for the row of something that isn't there.
#define TMLP_NO_ROW 4294967295

// `text` names a phase, of which `done` of `total` units are finished.
#define TMLP_PROGRESS_PHASE 0

// Epoch `done` of at most `total` has ended.
#define TMLP_PROGRESS_EPOCH 1

// `text` is a fact about the input or the run.
#define TMLP_PROGRESS_NOTE 2

// `text` is something that is probably a mistake.
#define TMLP_PROGRESS_WARNING 3

#define TMLP_F32 0

#define TMLP_F16 1

#define TMLP_F64 2

// The parts of a dataset. Without TMLP_VALID interactions, training holds some out itself.
#define TMLP_TRAIN 0

#define TMLP_VALID 1

#define TMLP_TEST 2

// Only the set's items pass.
#define TMLP_ALLOW 0

// All but the set's items pass.
#define TMLP_DENY 1

// Ranks the items of the history too, by how likely they are to be chosen again.
#define TMLP_INCLUDE_SEEN 1

// Answers with the trending items, instead of TMLP_NOT_FOUND, when nothing in the query is known.
#define TMLP_FALLBACK 2

// Ranks only the items that the user has chosen before.
#define TMLP_BUY_AGAIN 4

// Stops every call whose options hold it, now and later. Any thread may use it at any time.
typedef struct tmlp_cancel tmlp_cancel;

// A row for each item, and any columns: titles, brands, categories, prices, stock (docs/catalog.md). Calls may share
// it while none changes it.
typedef struct tmlp_catalog tmlp_catalog;

// Interactions, a catalog, features and neighbour lists. Calls may share it while none changes it.
typedef struct tmlp_dataset tmlp_dataset;

// A failure's status and message. Threads may share it.
typedef struct tmlp_error tmlp_error;

// A named matrix with a row for each item; a row of zeros means that the item has none. Threads may share it.
typedef struct tmlp_features tmlp_features;

// A set of items by their ids. It is immutable, and threads may share it. It serves any model: the first query to a
// newly trained one looks the ids up again.
typedef struct tmlp_filter tmlp_filter;

// The item graph, before and after pruning. It is immutable, and threads may share it.
typedef struct tmlp_graph tmlp_graph;

// A trained model. It is immutable: any number of threads may use it at once, also in a forked child.
// Its users and its items are numbered from zero, and those numbers are called rows.
typedef struct tmlp_model tmlp_model;

// Text keys and values (docs/options.md), a progress callback and a cancel token.
// Calls may share it while none changes it.
typedef struct tmlp_options tmlp_options;

// A shop's rules for a list (docs/rules.md). They name attributes and items, so they serve any model. Queries may
// share them while no call changes them. The first query to a model tests every item, and later ones reuse that.
typedef struct tmlp_rules tmlp_rules;

// The working memory of queries, to any model. With one, a warm query allocates nothing. One thread at a time.
typedef struct tmlp_scratch tmlp_scratch;

// TMLP_OK or the kind of failure. Later releases may add kinds.
typedef int32_t tmlp_status;

// One report from a long call. It lasts until the callback returns.
typedef struct tmlp_progress {
  size_t struct_size;
  // A TMLP_PROGRESS_ value. Ignore kinds that you don't know.
  int32_t kind;
  const char *text;
  uint64_t done;
  uint64_t total;
  // An epoch's loss and validation Recall@20; otherwise NaN.
  double loss;
  double valid_recall;
} tmlp_progress;

// Runs on the thread that made the long call. Returning anything but 0 cancels that call. It must not throw.
typedef int32_t (*tmlp_progress_callback)(const struct tmlp_progress *progress, void *context);

// A list of ids. If `offsets` is NULL, `data` is uint64_t[count]. Otherwise it is bytes, cut by count + 1 offsets.
typedef struct tmlp_ids {
  const void *data;
  const uint64_t *offsets;
  size_t count;
} tmlp_ids;

// Events in columns: users[i] chose items[i]. The other columns are NULL, or have a value for each event.
typedef struct tmlp_interactions {
  size_t struct_size;
  const struct tmlp_ids *users;
  const struct tmlp_ids *items;
  // Seconds, milliseconds, microseconds or nanoseconds since 1970; their size tells which.
  const int64_t *times;
  // Quantities, ratings or weights. Zero means seen but not chosen, less takes back, and NaN means unknown.
  const float *amounts;
  // Names such as "view" and "purchase", whose strengths are learned, or set with the option strength.NAME.
  const struct tmlp_ids *kinds;
} tmlp_interactions;

// Bytes that belong to a handle and last as long as it does. They don't end in NUL.
typedef struct tmlp_text {
  const char *data;
  size_t size;
} tmlp_text;

// An edge of the pruned graph, between two of the graph's rows.
typedef struct tmlp_edge {
  uint32_t item;
  uint32_t neighbor;
  float weight;
} tmlp_edge;

// What tmlp_model_update changes. Any of the pointers may be NULL.
typedef struct tmlp_update {
  size_t struct_size;
  // Its TMLP_TRAIN interactions are the new events. Its catalog and features are as in tmlp_model_add_catalog.
  const struct tmlp_dataset *dataset;
  // These are never returned again, unless their features are sent anew. They keep their rows.
  const struct tmlp_ids *remove_items;
  // These are forgotten, and nothing of them is saved. The rows of the users after them move up.
  const struct tmlp_ids *remove_users;
} tmlp_update;

// Whom to recommend for: set `user`, `history`, both, `like` or `vector`. The rest is optional. A list that is NULL is
// absent, while one with count 0 is empty. Unknown items in a list are skipped and counted.
typedef struct tmlp_query {
  size_t struct_size;
  // One id.
  const struct tmlp_ids *user;
  // A session's items, or what `user` has chosen since training, oldest first. Repeats count.
  const struct tmlp_ids *history;
  // One item to find similar ones to. It is never among them. For what is bought together with it, use `history`.
  const struct tmlp_ids *like;
  const struct tmlp_ids *exclude;
  // The only items that may be recommended.
  const struct tmlp_ids *candidates;
  struct tmlp_scratch *scratch;
  // vector_width numbers, which must be tmlp_model_width.
  const float *vector;
  size_t vector_width;
  // An item must pass all of these.
  const struct tmlp_filter *const *filters;
  size_t filter_count;
  // The number of best hits to skip, for paging.
  size_t offset;
  // TMLP_INCLUDE_SEEN, TMLP_FALLBACK and TMLP_BUY_AGAIN, ORed.
  uint64_t flags;
  // Each is absent, or has a value for each item of `history`, as in tmlp_interactions. Without times, the items are
  // taken to be of just now.
  const int64_t *history_times;
  size_t history_time_count;
  const float *history_amounts;
  size_t history_amount_count;
  const struct tmlp_ids *history_kinds;
  // Conditions on attributes, caps and boosts.
  const struct tmlp_rules *rules;
} tmlp_query;

// Your columns, each NULL or `capacity` long, and what the call reports. It can be reused as it is.
typedef struct tmlp_result {
  size_t struct_size;
  // The most hits to write: the N of top-N.
  size_t capacity;
  uint32_t *rows;
  float *scores;
  // Out: the hits written, best first.
  size_t count;
  // The hits' ids as integers; the call is TMLP_MISMATCH if one is not an integer.
  uint64_t *ids;
  // The hits' ids as text, which lasts as long as the model.
  struct tmlp_text *names;
  // The row of the history item behind each hit, or TMLP_NO_ROW without a history.
  uint32_t *reasons;
  // Out: the unknown items of each list.
  size_t unknown_history;
  size_t unknown_excluded;
  size_t unknown_candidates;
  // Out: 1 if the query named a user whom the model doesn't know.
  uint32_t unknown_user;
  // Out: 1 if the hits are the fallback's. Their scores are then numbers of users: those expected in the next window
  // or, in a model without times, all so far.
  uint32_t fallback;
} tmlp_result;

// A model's figures. Each array holds the metric at 10, 20 and 50.
typedef struct tmlp_evaluation {
  size_t struct_size;
  size_t users;
  // Test users, and test interactions' items, that the model doesn't know. They count as misses.
  size_t unknown_users;
  size_t unknown_items;
  double recall[3];
  double ndcg[3];
  double precision[3];
  double map[3];
  double coverage[3];
  // Test interactions whose user the model knows to have seen the item. They count only with include_seen=true.
  size_t repeats;
  // Test interactions that the model has learned from. They are left out, and it is an error if they are most.
  size_t learned;
} tmlp_evaluation;

#define TMLP_OK 0

// The call is wrong: a NULL, a shape, an option, a buffer that is too short.
#define TMLP_INVALID_ARGUMENT 1

// The data is wrong: a malformed file, a NaN, no interactions.
#define TMLP_BAD_INPUT 2

// The user or item is not in the model.
#define TMLP_NOT_FOUND 3

// A file could not be read or written.
#define TMLP_IO 4

// The file is not a tmlp model.
#define TMLP_NOT_A_MODEL 5

// The model file ends early.
#define TMLP_TRUNCATED 6

// The model file was changed after it was saved.
#define TMLP_CORRUPT 7

// The model file is from a later release.
#define TMLP_NEWER_VERSION 8

// Two things that must belong together don't, such as a filter and a model.
#define TMLP_MISMATCH 9

// This library or this model can't do it.
#define TMLP_UNSUPPORTED 10

// The host or the GPU hasn't enough memory.
#define TMLP_NO_MEMORY 11

#define TMLP_CANCELLED 12

// Training produced numbers that aren't finite.
#define TMLP_DIVERGED 13

// There is no such GPU, this library was built without support for one, or training on it failed.
#define TMLP_DEVICE 14

// Input is past a stated limit.
#define TMLP_LIMIT 15

// A bug in tmlp.
#define TMLP_INTERNAL 16

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

tmlp_status tmlp_error_status(const struct tmlp_error *error);

// The cause, in UTF-8. It lasts as long as the error, and is "" for NULL.
const char *tmlp_error_message(const struct tmlp_error *error);

void tmlp_error_free(struct tmlp_error *error);

tmlp_status tmlp_options_new(struct tmlp_options **out, struct tmlp_error **error);

// A copy, with the same callback and cancel token.
tmlp_status tmlp_options_copy(const struct tmlp_options *options, struct tmlp_options **out, struct tmlp_error **error);

// An unknown key or a value out of range is an error at once.
tmlp_status tmlp_options_set(struct tmlp_options *options,
                             const char *key,
                             const char *value,
                             struct tmlp_error **error);

// `context` may be NULL, and is only passed back.
tmlp_status tmlp_options_set_progress(struct tmlp_options *options,
                                      tmlp_progress_callback callback,
                                      void *context,
                                      struct tmlp_error **error);

tmlp_status tmlp_options_set_cancel(struct tmlp_options *options,
                                    const struct tmlp_cancel *cancel,
                                    struct tmlp_error **error);

void tmlp_options_free(struct tmlp_options *options);

tmlp_status tmlp_cancel_new(struct tmlp_cancel **out, struct tmlp_error **error);

// Makes the calls whose options hold the token return TMLP_CANCELLED. It is safe in a signal handler.
void tmlp_cancel_request(const struct tmlp_cancel *cancel);

void tmlp_cancel_free(struct tmlp_cancel *cancel);

// Copies rows × width numbers, row by row, of `number_type` TMLP_F32, TMLP_F16 or TMLP_F64.
// `ids` has one id for each row; if it is NULL, ids are row numbers.
tmlp_status tmlp_features_new(const char *name,
                              const struct tmlp_ids *ids,
                              const void *values,
                              int32_t number_type,
                              size_t rows,
                              size_t width,
                              struct tmlp_features **out,
                              struct tmlp_error **error);

// Reads an array or a table (docs/input.md). `items_path` lists each row's id; if it is NULL, ids are row numbers or
// the file's own. libtmlp_serve doesn't read Parquet or .npz.
tmlp_status tmlp_features_read(const char *name,
                               const char *path,
                               const char *items_path,
                               const struct tmlp_options *options,
                               struct tmlp_features **out,
                               struct tmlp_error **error);

void tmlp_features_free(struct tmlp_features *features);

// A table of these distinct items, still without columns.
tmlp_status tmlp_catalog_new(const struct tmlp_ids *items, struct tmlp_catalog **out, struct tmlp_error **error);

// Reads any table of docs/input.md. libtmlp_serve doesn't read Parquet.
tmlp_status tmlp_catalog_read(const char *path,
                              const struct tmlp_options *options,
                              struct tmlp_catalog **out,
                              struct tmlp_error **error);

// Adds a column with a value for each item, as a table would hold it: text, labels, lists of labels such as a|b,
// numbers, flags or dates. An empty value is a missing one.
tmlp_status tmlp_catalog_add_text(struct tmlp_catalog *catalog,
                                  const char *name,
                                  const struct tmlp_ids *values,
                                  struct tmlp_error **error);

// Adds a column with a number for each item. NaN is a missing value, and a flag is 0 or 1.
tmlp_status tmlp_catalog_add_numbers(struct tmlp_catalog *catalog,
                                     const char *name,
                                     const double *values,
                                     size_t count,
                                     struct tmlp_error **error);

void tmlp_catalog_free(struct tmlp_catalog *catalog);

tmlp_status tmlp_dataset_new(struct tmlp_dataset **out, struct tmlp_error **error);

// Adds to a part.
tmlp_status tmlp_dataset_add(struct tmlp_dataset *dataset,
                             int32_t part,
                             const struct tmlp_interactions *interactions,
                             struct tmlp_error **error);

// tmlp_dataset_add for events without amounts and kinds. `times` may be NULL.
tmlp_status tmlp_dataset_add_interactions(struct tmlp_dataset *dataset,
                                          int32_t part,
                                          const struct tmlp_ids *users,
                                          const struct tmlp_ids *items,
                                          const int64_t *times,
                                          struct tmlp_error **error);

// Adds a table, or a folder of its parts, to a part of the dataset (docs/input.md).
tmlp_status tmlp_dataset_read_interactions(struct tmlp_dataset *dataset,
                                           int32_t part,
                                           const char *path,
                                           const struct tmlp_options *options,
                                           struct tmlp_error **error);

// Gives the dataset its one product table, whose columns become modalities and attributes. They share its memory.
tmlp_status tmlp_dataset_add_catalog(struct tmlp_dataset *dataset,
                                     const struct tmlp_catalog *catalog,
                                     struct tmlp_error **error);

// Adds a modality. The dataset shares the features' memory.
tmlp_status tmlp_dataset_add_features(struct tmlp_dataset *dataset,
                                      const struct tmlp_features *features,
                                      struct tmlp_error **error);

// Gives a modality's neighbours instead of having them searched: rows × width row numbers of this same table, negative
// for padding. `ids` has one id for each row; if it is NULL, ids are row numbers.
tmlp_status tmlp_dataset_add_neighbors(struct tmlp_dataset *dataset,
                                       const char *name,
                                       const struct tmlp_ids *ids,
                                       const int64_t *neighbors,
                                       size_t rows,
                                       size_t width,
                                       struct tmlp_error **error);

// As tmlp_dataset_add_neighbors, from an integer .npy file. `items_path` may be NULL.
tmlp_status tmlp_dataset_read_neighbors(struct tmlp_dataset *dataset,
                                        const char *name,
                                        const char *path,
                                        const char *items_path,
                                        const struct tmlp_options *options,
                                        struct tmlp_error **error);

void tmlp_dataset_free(struct tmlp_dataset *dataset);

// Finds each item's neighbours in every modality, fuses them, and prunes the result. It needs no interactions.
tmlp_status tmlp_prune(const struct tmlp_dataset *dataset,
                       const struct tmlp_options *options,
                       struct tmlp_graph **out,
                       struct tmlp_error **error);

// Writes the pruned edges as a table: item_id, neighbor_id, weight. The neighbours before pruning go
// to a second file, whose name is `path` followed by ".neighbors".
tmlp_status tmlp_graph_save(const struct tmlp_graph *graph,
                            const char *path,
                            const struct tmlp_options *options,
                            struct tmlp_error **error);

// Reads such a table, with the neighbours beside it. If they are missing, or the table has been edited,
// training uses its edges as they are.
tmlp_status tmlp_graph_load(const char *path,
                            const struct tmlp_options *options,
                            struct tmlp_graph **out,
                            struct tmlp_error **error);

size_t tmlp_graph_item_count(const struct tmlp_graph *graph);

size_t tmlp_graph_edge_count(const struct tmlp_graph *graph);

// The id of one of the graph's rows; `data` is NULL if there is no such row.
struct tmlp_text tmlp_graph_item_id(const struct tmlp_graph *graph, uint32_t row);

// Writes all tmlp_graph_edge_count edges, ordered by item and then by neighbour.
tmlp_status tmlp_graph_edges(const struct tmlp_graph *graph,
                             struct tmlp_edge *out,
                             size_t capacity,
                             struct tmlp_error **error);

void tmlp_graph_free(struct tmlp_graph *graph);

// Trains a model. If `graph` is NULL, the call builds and prunes one itself.
// In libtmlp_serve this is TMLP_UNSUPPORTED.
tmlp_status tmlp_train(const struct tmlp_dataset *dataset,
                       const struct tmlp_graph *graph,
                       const struct tmlp_options *options,
                       struct tmlp_model **out,
                       struct tmlp_error **error);

// Serves vectors that were trained elsewhere, by their dot product. `users` may be NULL. So may `seen`, whose
// TMLP_TRAIN part gives the users' histories and the items' popularity.
tmlp_status tmlp_model_from_vectors(const struct tmlp_features *items,
                                    const struct tmlp_features *users,
                                    const struct tmlp_dataset *seen,
                                    const struct tmlp_options *options,
                                    struct tmlp_model **out,
                                    struct tmlp_error **error);

// Reads and checks the whole file, which is not needed afterwards.
tmlp_status tmlp_model_load(const char *path,
                            const struct tmlp_options *options,
                            struct tmlp_model **out,
                            struct tmlp_error **error);

// Saves atomically: even after a crash, `path` holds either the previous file or the whole new one.
tmlp_status tmlp_model_save(const struct tmlp_model *model,
                            const char *path,
                            const struct tmlp_options *options,
                            struct tmlp_error **error);

// The length of a user's or an item's vector.
size_t tmlp_model_width(const struct tmlp_model *model);

size_t tmlp_model_item_count(const struct tmlp_model *model);

size_t tmlp_model_user_count(const struct tmlp_model *model);

// `data` is NULL if there is no such row.
struct tmlp_text tmlp_model_item_id(const struct tmlp_model *model, uint32_t row);

// The title that a catalog gave the item, which may be empty. `data` is NULL if there is no such row.
struct tmlp_text tmlp_model_item_title(const struct tmlp_model *model, uint32_t row);

// `data` is NULL if there is no such row.
struct tmlp_text tmlp_model_user_id(const struct tmlp_model *model, uint32_t row);

// Writes each item's row, or TMLP_NO_ROW for an unknown one.
tmlp_status tmlp_model_item_rows(const struct tmlp_model *model,
                                 const struct tmlp_ids *items,
                                 uint32_t *out,
                                 size_t capacity,
                                 struct tmlp_error **error);

// Writes the served vectors of some items, or of all by row if `ids` is NULL. `capacity` counts floats.
tmlp_status tmlp_model_item_vectors(const struct tmlp_model *model,
                                    const struct tmlp_ids *ids,
                                    float *out,
                                    size_t capacity,
                                    struct tmlp_error **error);

// As tmlp_model_item_vectors, for users.
tmlp_status tmlp_model_user_vectors(const struct tmlp_model *model,
                                    const struct tmlp_ids *ids,
                                    float *out,
                                    size_t capacity,
                                    struct tmlp_error **error);

// The value that the option meta.NAME had when the model was made; `data` is NULL if it had none.
struct tmlp_text tmlp_model_metadata(const struct tmlp_model *model, const char *name);

// JSON with the model's sizes, features, columns, metadata, options, learning curve and figures, as
// `tmlp inspect --json` prints.
struct tmlp_text tmlp_model_describe(const struct tmlp_model *model);

void tmlp_model_free(struct tmlp_model *model);

// The shape of what tmlp_embed_items writes for these arguments.
tmlp_status tmlp_embed_shape(const struct tmlp_model *model,
                             const struct tmlp_features *const *features,
                             size_t modalities,
                             const struct tmlp_options *options,
                             size_t *rows,
                             size_t *width,
                             struct tmlp_error **error);

// Writes a vector for each item of the features, in the order in which the items are first listed. The features are
// named as in training, and any may be left out. `capacity` counts floats. The vectors are those that the items
// would be served with, tmlp_model_width wide, or with space=content the towers' outputs.
tmlp_status tmlp_embed_items(const struct tmlp_model *model,
                             const struct tmlp_features *const *features,
                             size_t modalities,
                             const struct tmlp_options *options,
                             float *out,
                             size_t capacity,
                             struct tmlp_error **error);

// Makes a model with these items too, which shares its storage with `model`. The features must have ids. A known id keeps its
// row and what was learned about it, and its vector moves only as far as its features have changed. One set of features
// named "vectors" is taken as the items' vectors themselves.
tmlp_status tmlp_model_add_items(const struct tmlp_model *model,
                                 const struct tmlp_features *const *features,
                                 size_t modalities,
                                 const struct tmlp_options *options,
                                 struct tmlp_model **out,
                                 struct tmlp_error **error);

// Makes a model that has the catalog's values, and shares its storage with `model`. A known item gets the values of
// the columns that are given, and keeps its vector. Any other is added, if the catalog has the text or the labels that
// the model was trained on. The features are as in tmlp_model_add_items, and there may be none.
tmlp_status tmlp_model_add_catalog(const struct tmlp_model *model,
                                   const struct tmlp_catalog *catalog,
                                   const struct tmlp_features *const *features,
                                   size_t modalities,
                                   const struct tmlp_options *options,
                                   struct tmlp_model **out,
                                   struct tmlp_error **error);

// Makes a model that knows of these changes, and shares its storage with `model`. Events move trends, histories and
// links, and bring in the users and items that they are the first to name. Removals come last.
tmlp_status tmlp_model_update(const struct tmlp_model *model,
                              const struct tmlp_update *update,
                              const struct tmlp_options *options,
                              struct tmlp_model **out,
                              struct tmlp_error **error);

// `kind` is TMLP_ALLOW or TMLP_DENY. Items that `model` doesn't know are counted.
tmlp_status tmlp_filter_new(const struct tmlp_model *model,
                            int32_t kind,
                            const struct tmlp_ids *items,
                            struct tmlp_filter **out,
                            struct tmlp_error **error);

size_t tmlp_filter_unknown_count(const struct tmlp_filter *filter);

void tmlp_filter_free(struct tmlp_filter *filter);

tmlp_status tmlp_rules_new(struct tmlp_rules **out, struct tmlp_error **error);

// Only items that meet the condition are recommended: "price<15", "brand=Acme|Zenith", "colour!=red", "in_stock",
// "item=17|18", or any of these after "not ". A missing value fails a comparison.
tmlp_status tmlp_rules_where(struct tmlp_rules *rules, const char *condition, struct tmlp_error **error);

// A list has at most `most` items with the same value of an attribute. Items without a value aren't capped.
tmlp_status tmlp_rules_max_per(struct tmlp_rules *rules, const char *attribute, size_t most, struct tmlp_error **error);

// Multiplies the odds of the items that meet a condition. A factor under one lowers them.
tmlp_status tmlp_rules_boost(struct tmlp_rules *rules, const char *condition, float factor, struct tmlp_error **error);

// tmlp_rules_boost for a list of items. Those that a model doesn't know are skipped.
tmlp_status tmlp_rules_boost_items(struct tmlp_rules *rules,
                                   const struct tmlp_ids *items,
                                   float factor,
                                   struct tmlp_error **error);

void tmlp_rules_free(struct tmlp_rules *rules);

tmlp_status tmlp_scratch_new(struct tmlp_scratch **out, struct tmlp_error **error);

void tmlp_scratch_free(struct tmlp_scratch *scratch);

// Writes the best min(N, eligible) items: exactly what scoring every item would give, with ties to the lower row.
// It runs on the caller's thread and never waits for a lock.
tmlp_status tmlp_topn(const struct tmlp_model *model,
                      const struct tmlp_query *query,
                      struct tmlp_result *result,
                      struct tmlp_error **error);

// Re-ranks: writes to `scores` the score that tmlp_topn would give each of the query's candidates with
// TMLP_INCLUDE_SEEN, in their order, and NaN for an unknown or removed one. Nothing is filtered, so exclude, filters,
// offset and TMLP_BUY_AGAIN must be unset, and rules may only boost. Other columns are left alone.
tmlp_status tmlp_score(const struct tmlp_model *model,
                       const struct tmlp_query *query,
                       struct tmlp_result *result,
                       struct tmlp_error **error);

// Answers `count` queries on many threads, several times faster for each than tmlp_topn. Their scratches are not used.
// Each query needs a result of its own. statuses[i] is what tmlp_topn would have returned for query i, such as
// TMLP_NOT_FOUND. A query that fails leaves its result unchanged and doesn't fail the call. If the call is cancelled,
// some results may have been written.
tmlp_status tmlp_topn_batch(const struct tmlp_model *model,
                            const struct tmlp_query *const *queries,
                            struct tmlp_result *const *results,
                            tmlp_status *statuses,
                            size_t count,
                            const struct tmlp_options *options,
                            struct tmlp_error **error);

// Ranks all items, as tmlp_topn does, for each user in the dataset's TMLP_TEST part.
tmlp_status tmlp_evaluate(const struct tmlp_model *model,
                          const struct tmlp_dataset *dataset,
                          const struct tmlp_options *options,
                          struct tmlp_evaluation *out,
                          struct tmlp_error **error);

// The library's version, such as "0.1.0".
const char *tmlp_version(void);

// 1 in libtmlp, and 0 in libtmlp_serve.
int32_t tmlp_can_train(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TMLP_H */
