// Times known users' queries through the Go adapter and through C in one process, and prints microseconds as JSON.
//
//	go run -tags tmlp_serve . MODEL
package main

/*
#cgo pkg-config: tmlp-serve-static
#include <stdlib.h>
#include <tmlp.h>

enum { top_n = 20 };

// The loop is in C, so that one cgo call pays for all the queries.
static void ask_first_users(const tmlp_model *model, size_t count) {
	uint32_t rows[top_n];
	float scores[top_n];
	tmlp_text names[top_n];
	tmlp_result result = {
		.struct_size = sizeof result,
		.capacity = top_n,
		.rows = rows,
		.scores = scores,
		.names = names,
	};
	for (size_t row = 0; row < count; row++) {
		const tmlp_text id = tmlp_model_user_id(model, row);
		const uint64_t offsets[] = {0, id.size};
		const tmlp_ids user = {id.data, offsets, 1};
		const tmlp_query query = {.struct_size = sizeof query, .user = &user};
		if (tmlp_topn(model, &query, &result, NULL) != TMLP_OK) {
			abort();
		}
	}
}
*/
import "C"

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"time"
	"unsafe"

	"tmlp"
)

const (
	topN       = C.top_n
	queryCount = 1024
	// Each side's time is the best of this many rounds, since noise only ever adds time.
	rounds = 40
)

// goQueries loads the model, and returns a function that asks for its first users through the adapter.
func goQueries(path string) func() {
	model, err := tmlp.Load(context.Background(), path)
	if err != nil {
		log.Fatal(err)
	}
	users := make([]tmlp.ID, queryCount)
	for row := range users {
		users[row] = tmlp.String(model.UserID(uint32(row)))
	}
	hits := make([]tmlp.Hit, topN)
	return func() {
		for _, user := range users {
			if _, err := model.TopN(tmlp.Query{User: user}, topN, hits); err != nil {
				log.Fatal(err)
			}
		}
	}
}

// cQueries does the same through C, on its own copy of the model, since the adapter keeps its handle private.
func cQueries(path string) func() {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	var model *C.tmlp_model
	if status := C.tmlp_model_load(cPath, nil, &model, nil); status != C.TMLP_OK {
		log.Fatalf("%s: tmlp_model_load gave status %d", path, status)
	}
	return func() { C.ask_first_users(model, queryCount) }
}

// microsecondsPerQuery times a second pass, after a first that brings this side's model back into the CPU's cache.
func microsecondsPerQuery(askAll func()) float64 {
	askAll()
	start := time.Now()
	askAll()
	return time.Since(start).Seconds() * 1e6 / queryCount
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run -tags tmlp_serve . MODEL")
	}
	path := os.Args[1]
	throughGo := goQueries(path)
	throughC := cQueries(path)

	bestGo := math.Inf(1)
	bestC := math.Inf(1)
	// The sides take turns, so that a noisy moment doesn't favour one.
	for range rounds {
		bestGo = min(bestGo, microsecondsPerQuery(throughGo))
		bestC = min(bestC, microsecondsPerQuery(throughC))
	}
	fmt.Printf("{\"go\": %.2f, \"c\": %.2f}\n", bestGo, bestC)
}
