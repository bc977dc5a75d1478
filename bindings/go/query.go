package tmlp

// #include "opaque.h"
import "C"

import (
	"context"
	"slices"
	"strconv"
	"unsafe"
)

// Query says whom to recommend for: set User, History, both, Like or Vector. The rest is optional.
// Unknown items in a list are skipped and counted.
type Query struct {
	User ID
	// History is a session's items, or what User has chosen since training, oldest first. Repeats count.
	History IDs
	// HistoryTimes, HistoryAmounts and HistoryKinds are unset, or have a value for each item of History, as in
	// Interactions. Without times, the items are taken to be of just now.
	HistoryTimes   []int64
	HistoryAmounts []float32
	HistoryKinds   IDs
	// Like is an item to find similar ones to. It is never among them. For what is bought together with it, use History.
	Like    ID
	Vector  []float32
	Exclude IDs
	// Candidates, if set, are the only items that may be recommended.
	Candidates IDs
	// Filters must all pass an item.
	Filters []*Filter
	// Rules are conditions on attributes, caps and boosts.
	Rules *Rules
	// Offset is the number of best hits to skip, for paging.
	Offset int
	// IncludeSeen ranks the items of the history too, by how likely they are to be chosen again.
	IncludeSeen bool
	// BuyAgain ranks only the items that the user has chosen before.
	BuyAgain bool
	// Fallback answers with the trending items, instead of ErrNotFound, when nothing in the query is known.
	Fallback bool
	// Explain fills in each hit's Because.
	Explain bool
	// Titles fills in each hit's Title.
	Titles bool
}

// Hit is one recommendation.
type Hit struct {
	ID    string  `json:"id"`
	Score float32 `json:"score"`
	Row   uint32  `json:"-"`
	// Because is the history item behind the hit, if the query asked and has a history.
	Because string `json:"because,omitempty"`
	// Title is from the catalog, if the query asked.
	Title string `json:"title,omitempty"`
}

// Int is the hit's id as an integer, if it is one.
func (h Hit) Int() (id uint64, ok bool) {
	id, err := strconv.ParseUint(h.ID, 10, 64)
	return id, err == nil && (h.ID[0] != '0' || len(h.ID) == 1)
}

// Result is a query's answer.
type Result struct {
	// Hits are best first.
	Hits []Hit
	// Fallback is true if they are the fallback's. Their scores are then numbers of users: those expected in the next
	// window or, in a model without times, all so far.
	Fallback bool
	// UnknownUser is true if the query named a user whom the model doesn't know.
	UnknownUser                                        bool
	UnknownHistory, UnknownExcluded, UnknownCandidates int
	// Err is the failure of one query of a batch, such as ErrNotFound.
	Err error
}

func (c *call) query(q *Query) *C.tmlp_query {
	raw := one[C.tmlp_query](c)
	raw.struct_size = C.sizeof_tmlp_query
	raw.user = c.id(q.User)
	raw.like = c.id(q.Like)
	raw.history = c.ids(q.History)
	raw.history_kinds = c.ids(q.HistoryKinds)
	if q.HistoryTimes != nil {
		raw.history_times = (*C.int64_t)(copied(c, q.HistoryTimes))
		raw.history_time_count = C.size_t(len(q.HistoryTimes))
	}
	if q.HistoryAmounts != nil {
		raw.history_amounts = (*C.float)(copied(c, q.HistoryAmounts))
		raw.history_amount_count = C.size_t(len(q.HistoryAmounts))
	}
	raw.exclude = c.ids(q.Exclude)
	raw.candidates = c.ids(q.Candidates)
	if q.Vector != nil {
		raw.vector = (*C.float)(copied(c, q.Vector))
		raw.vector_width = C.size_t(len(q.Vector))
	}
	filters := allocate[*C.tmlp_filter](c, len(q.Filters))
	for at, filter := range q.Filters {
		filters[at] = use[C.tmlp_filter](c, filter.handle())
	}
	raw.filters = unsafe.SliceData(filters)
	raw.filter_count = C.size_t(len(filters))
	if q.Rules != nil {
		raw.rules = use[C.tmlp_rules](c, q.Rules.h)
	}
	raw.offset = C.size_t(q.Offset)
	if q.Offset < 0 {
		c.fail(invalid("the offset is %d", q.Offset))
	}
	if q.IncludeSeen {
		raw.flags |= C.TMLP_INCLUDE_SEEN
	}
	if q.BuyAgain {
		raw.flags |= C.TMLP_BUY_AGAIN
	}
	if q.Fallback {
		raw.flags |= C.TMLP_FALLBACK
	}
	return raw
}

func (c *call) result(m *Model, q *Query, n int) *C.tmlp_result {
	if n < 0 {
		c.fail(invalid("n is %d", n))
	}
	n = max(0, min(n, m.items))
	raw := one[C.tmlp_result](c)
	raw.struct_size = C.sizeof_tmlp_result
	raw.capacity = C.size_t(n)
	raw.rows = unsafe.SliceData(allocate[C.uint32_t](c, n))
	raw.scores = unsafe.SliceData(allocate[C.float](c, n))
	raw.names = unsafe.SliceData(allocate[C.tmlp_text](c, n))
	if q.Explain {
		raw.reasons = unsafe.SliceData(allocate[C.uint32_t](c, n))
	}
	return raw
}

func (c *call) answer(model *C.tmlp_model, q *Query, raw *C.tmlp_result, reuse []Hit) Result {
	rows := unsafe.Slice(raw.rows, raw.count)
	scores := unsafe.Slice(raw.scores, raw.count)
	names := unsafe.Slice(raw.names, raw.count)
	// The ids share one allocation, and outlive the model.
	c.text = c.text[:0]
	for _, name := range names {
		c.text = append(c.text, bytesOf(name)...)
	}
	text := string(c.text)
	hits := slices.Grow(reuse[:0], len(names))[:len(names)]
	for at, name := range names {
		hits[at] = Hit{ID: text[:name.size], Score: float32(scores[at]), Row: uint32(rows[at])}
		text = text[name.size:]
	}
	if raw.reasons != nil {
		for at, row := range unsafe.Slice(raw.reasons, raw.count) {
			hits[at].Because = string(bytesOf(C.tmlp_model_item_id(model, row)))
		}
	}
	if q.Titles {
		for at, row := range rows {
			hits[at].Title = string(bytesOf(C.tmlp_model_item_title(model, row)))
		}
	}
	return Result{
		Hits:              hits,
		Fallback:          raw.fallback != 0,
		UnknownUser:       raw.unknown_user != 0,
		UnknownHistory:    int(raw.unknown_history),
		UnknownExcluded:   int(raw.unknown_excluded),
		UnknownCandidates: int(raw.unknown_candidates),
	}
}

// TopN returns the best n eligible items: exactly what scoring every item would give. The hits are stored in reuse,
// which may be nil, if they fit.
func (m *Model) TopN(q Query, n int, reuse []Hit) (Result, error) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	query := c.query(&q)
	result := c.result(m, &q, n)
	if err := c.run(func() C.tmlp_status { return C.tmlp_topn(model, query, result, c.cause) }); err != nil {
		return Result{}, err
	}
	return c.answer(model, &q, result, reuse), nil
}

// TopNBatch answers the queries on many threads. A query that fails has Err set in its result.
func (m *Model) TopNBatch(ctx context.Context, queries []Query, n int, options ...Option) ([]Result, error) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	count := len(queries)
	asked := allocate[*C.tmlp_query](c, count)
	answered := allocate[*C.tmlp_result](c, count)
	statuses := allocate[C.tmlp_status](c, count)
	for at := range queries {
		asked[at] = c.query(&queries[at])
		answered[at] = c.result(m, &queries[at], n)
	}
	err := c.runLong(ctx, options, func(raw *C.tmlp_options) C.tmlp_status {
		return C.tmlp_topn_batch(model, unsafe.SliceData(asked), unsafe.SliceData(answered), unsafe.SliceData(statuses), C.size_t(count), raw, c.cause)
	})
	if err != nil {
		return nil, err
	}
	results := make([]Result, count)
	for at, status := range statuses {
		if status == C.TMLP_OK {
			results[at] = c.answer(model, &queries[at], answered[at], nil)
		} else {
			results[at].Err = kindOf(status)
		}
	}
	return results, nil
}

// Score re-ranks: it returns the score of each of the query's Candidates, in their order, and NaN for an unknown one.
// Nothing is filtered, so Exclude, Filters, Offset and BuyAgain must be unset, and Rules may only boost. The scores
// are stored in reuse if they fit.
func (m *Model) Score(q Query, reuse []float32) ([]float32, error) {
	c := begin()
	defer c.end()
	model := use[C.tmlp_model](c, m.h)
	query := c.query(&q)
	result := one[C.tmlp_result](c)
	scores := allocate[float32](c, q.Candidates.Len())
	result.struct_size = C.sizeof_tmlp_result
	result.capacity = C.size_t(len(scores))
	result.scores = (*C.float)(unsafe.SliceData(scores))
	if err := c.run(func() C.tmlp_status { return C.tmlp_score(model, query, result, c.cause) }); err != nil {
		return nil, err
	}
	return append(reuse[:0], scores...), nil
}
