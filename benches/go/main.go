// Times known users' queries through the Go adapter and through C in one process, and prints microseconds as JSON.
//
//	go run -tags tmlp_serve . MODEL
package main

/*
#cgo pkg-config: tmlp-serve-static
#include <stdlib.h>
#include <tmlp.h>

static void ask_all(const tmlp_model *model, size_t count) {
	uint32_t rows[20];
	float scores[20];
	tmlp_text names[20];
	tmlp_result result = {.struct_size = sizeof result, .capacity = 20, .rows = rows, .scores = scores, .names = names};
	for (size_t row = 0; row < count; row++) {
		const tmlp_text id = tmlp_model_user_id(model, row);
		const uint64_t offsets[] = {0, id.size};
		const tmlp_query query = {.struct_size = sizeof query, .user = &(tmlp_ids){id.data, offsets, 1}};
		if (tmlp_topn(model, &query, &result, NULL) != TMLP_OK) abort();
	}
}
*/
import "C"

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"tmlp"
)

const asked, rounds = 1024, 40

func main() {
	model, err := tmlp.Load(context.Background(), os.Args[1])
	var raw *C.tmlp_model
	if err != nil || C.tmlp_model_load(C.CString(os.Args[1]), nil, &raw, nil) != C.TMLP_OK {
		log.Fatal(err)
	}
	users := make([]tmlp.ID, asked)
	for row := range users {
		users[row] = tmlp.String(model.UserID(uint32(row)))
	}
	hits := make([]tmlp.Hit, 20)
	throughGo := func() {
		for _, user := range users {
			if _, err := model.TopN(tmlp.Query{User: user}, 20, hits); err != nil {
				log.Fatal(err)
			}
		}
	}
	best := [2]time.Duration{time.Hour, time.Hour}
	for range rounds {
		for way, ask := range []func(){throughGo, func() { C.ask_all(raw, asked) }} {
			ask()
			start := time.Now()
			ask()
			best[way] = min(best[way], time.Since(start))
		}
	}
	fmt.Printf("{\"go\": %.2f, \"c\": %.2f}\n", best[0].Seconds()*1e6/asked, best[1].Seconds()*1e6/asked)
}
