package tmlp_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"tmlp"
)

// Users and items belong to one of five groups, their id modulo 5, which the features reveal.
const groups, items, users = 5, 100, 200

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, found, wanted any) {
	t.Helper()
	if !reflect.DeepEqual(found, wanted) {
		t.Errorf("found %v, wanted %v", found, wanted)
	}
}

func fails(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("found %v, wanted %v", err, kind)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func upTo(count uint64) (ids []uint64) {
	for id := range count {
		ids = append(ids, id)
	}
	return ids
}

func features(name string, ids ...uint64) *tmlp.Features {
	var values []float32
	for _, id := range ids {
		for at := range uint64(8) {
			values = append(values, float32(0.1*math.Sin(float64(id*8+at))))
		}
		values[len(values)-8+int(id%groups)]++
	}
	return must(tmlp.NewFeatures(name, tmlp.Ints(ids...), values, 8))
}

func dataset(t *testing.T) *tmlp.Dataset {
	var who, what []uint64
	for at := range uint64(users * 6) {
		who = append(who, at%users)
		what = append(what, at*at/7%(items/groups)*groups+at%groups)
	}
	data := tmlp.NewDataset()
	t.Cleanup(func() { data.Close() })
	equal(t, errors.Join(
		data.AddInteractions(tmlp.TrainPart, tmlp.Ints(who...), tmlp.Ints(what...), nil),
		data.AddInteractions(tmlp.TestPart, tmlp.Strings("1", "nobody"), tmlp.Ints(6, 7), []int64{10, 20}),
		data.AddFeatures(features("text", upTo(items)...)),
	), nil)
	return data
}

// imported needs no training, so that both libraries run the tests of queries.
func imported(t *testing.T) *tmlp.Model {
	return must(tmlp.FromVectors(ctx, features("items", upTo(items)...), features("users", upTo(users)...), dataset(t)))
}

func top(model *tmlp.Model, query tmlp.Query, n int) (ids []uint64) {
	for _, hit := range must(model.TopN(query, n, nil)).Hits {
		id, _ := hit.Int()
		ids = append(ids, id)
	}
	return ids
}

func groupsOf(ids []uint64) map[uint64]int {
	counts := map[uint64]int{}
	for _, id := range ids {
		counts[id%groups]++
	}
	return counts
}

func TestTraining(t *testing.T) {
	data := dataset(t)
	path := filepath.Join(t.TempDir(), "file")
	equal(t, must(tmlp.Prune(ctx, data, tmlp.Set("keep", 3))).Save(ctx, path), nil)
	graph := must(tmlp.LoadGraph(ctx, path))
	defer graph.Close()
	equal(t, len(graph.Edges()), 3*items)
	equal(t, graph.Edges()[0].Item, "0")
	epochs := 0
	model, err := tmlp.Train(ctx, data, graph, tmlp.Set("epochs", 8), tmlp.Set("meta.team", "search"), tmlp.OnProgress(func(p tmlp.Progress) {
		if p.Kind == tmlp.Epoch {
			epochs++
		}
	}))
	if !tmlp.CanTrain() {
		fails(t, err, tmlp.ErrUnsupported)
		return
	}
	equal(t, must(model, err).Save(ctx, path), nil)
	model = must(tmlp.Load(ctx, path))
	equal(t, epochs, 8)
	equal(t, model.Metadata("team"), "search")
	equal(t, model.UserCount(), users)
	equal(t, model.UserID(3), "3")
	equal(t, model.Describe()[0], byte('{'))
	equal(t, groupsOf(top(model, tmlp.Query{User: tmlp.Int(7)}, 5)), map[uint64]int{2: 5})
	equal(t, must(model.Evaluate(ctx, data)).UnknownUsers, 1)
	fresh := []*tmlp.Features{features("text", 503)}
	grown := must(model.AddItems(ctx, fresh))
	equal(t, must(grown.ItemVectors(tmlp.Ints(503))), must(model.EmbedItems(ctx, fresh)))

	cancelled, cancel := context.WithCancel(ctx)
	_, err = tmlp.Train(cancelled, data, nil, tmlp.Set("epochs", 100000), tmlp.OnProgress(func(tmlp.Progress) { cancel() }))
	fails(t, err, context.Canceled)
	fails(t, err, tmlp.ErrCancelled)
}

func TestAPanicInACallbackReachesTheCaller(t *testing.T) {
	defer func() { equal(t, recover(), "mine") }()
	_, _ = tmlp.Prune(ctx, dataset(t), tmlp.OnProgress(func(tmlp.Progress) { panic("mine") }))
}

func TestQueries(t *testing.T) {
	model := imported(t)
	seven := tmlp.Int(7)
	best := top(model, tmlp.Query{User: seven}, 6)
	equal(t, groupsOf(best), map[uint64]int{2: 6})
	equal(t, top(model, tmlp.Query{User: tmlp.String("7"), Offset: 1}, 5), best[1:])
	equal(t, top(model, tmlp.Query{User: seven, Exclude: tmlp.Ints(best[0])}, 5), best[1:])
	equal(t, top(model, tmlp.Query{User: seven, Candidates: tmlp.Ints()}, 5), []uint64(nil))
	equal(t, len(top(model, tmlp.Query{User: seven, IncludeSeen: true}, math.MaxInt)), items)
	equal(t, groupsOf(top(model, tmlp.Query{History: tmlp.Strings("3", "8")}, 5)), map[uint64]int{3: 5})
	equal(t, groupsOf(top(model, tmlp.Query{Like: tmlp.Int(4)}, 5)), map[uint64]int{4: 5})
	equal(t, groupsOf(top(model, tmlp.Query{Vector: must(model.UserVectors(tmlp.IDs{})).Row(6)}, 5)), map[uint64]int{1: 5})
	allowed := must(model.Allow(tmlp.Ints(best[:3]...)))
	unknown := upTo(50000)[items:]
	denied := must(model.Deny(tmlp.Ints(append(unknown, best[0])...)))
	filters := []*tmlp.Filter{allowed, denied}
	equal(t, top(model, tmlp.Query{User: seven, Filters: filters}, 5), best[1:3])
	equal(t, filters[1].Unknown(), 50000-items)

	reuse := make([]tmlp.Hit, 0, 8)
	result := must(model.TopN(tmlp.Query{History: tmlp.Strings("12", "x"), Explain: true}, 5, reuse))
	row, known := model.ItemRow(tmlp.String(result.Hits[0].ID))
	equal(t, &result.Hits[0] == &reuse[:1][0], true)
	equal(t, result.Hits[0].Because, "12")
	equal(t, result.UnknownHistory, 1)
	equal(t, row, result.Hits[0].Row)
	equal(t, known, true)
	scores := must(model.Score(tmlp.Query{History: tmlp.Ints(12), Candidates: tmlp.Strings(model.ItemID(row), "x")}, nil))
	equal(t, scores[0], result.Hits[0].Score)
	equal(t, math.IsNaN(float64(scores[1])), true)

	batch := must(model.TopNBatch(ctx, []tmlp.Query{{User: seven}, {User: tmlp.String("x")}, {Fallback: true}}, 6))
	equal(t, batch[0], must(model.TopN(tmlp.Query{User: seven}, 6, nil)))
	equal(t, batch[2].Fallback, true)
	fails(t, batch[1].Err, tmlp.ErrNotFound)
}

func TestErrors(t *testing.T) {
	model := imported(t)
	data := tmlp.NewDataset()
	fails(t, errorOf(model.TopN(tmlp.Query{User: tmlp.String("007")}, 5, nil)), tmlp.ErrNotFound)
	fails(t, errorOf(model.TopN(tmlp.Query{User: tmlp.Int(1)}, -1, nil)), tmlp.ErrInvalidArgument)
	fails(t, errorOf(model.TopN(tmlp.Query{User: tmlp.Int(1), Filters: []*tmlp.Filter{nil}}, 5, nil)), tmlp.ErrClosed)
	fails(t, errorOf(tmlp.Load(ctx, "absent", tmlp.Set("thread", 1))), tmlp.ErrInvalidArgument)
	fails(t, errorOf(tmlp.Load(ctx, "go.mod\x00")), tmlp.ErrInvalidArgument)
	fails(t, errorOf(tmlp.Load(ctx, "go.mod")), tmlp.ErrNotAModel)
	fails(t, errorOf(tmlp.NewFeatures("text", tmlp.IDs{}, []float32{1, 2, 3}, 2)), tmlp.ErrInvalidArgument)
	fails(t, errorOf(tmlp.ReadFeatures(ctx, "text", "absent", "")), tmlp.ErrIO)
	fails(t, data.ReadInteractions(ctx, tmlp.TrainPart, "absent"), tmlp.ErrIO)
	fails(t, data.ReadNeighbors(ctx, "text", "absent", ""), tmlp.ErrIO)
	fails(t, data.AddNeighbors("text", tmlp.IDs{}, []int64{0, 9}, 1), tmlp.ErrBadInput)
	equal(t, errors.Join(model.Close(), model.Close()), nil)
	fails(t, errorOf(model.TopN(tmlp.Query{User: tmlp.Int(1)}, 5, nil)), tmlp.ErrClosed)
}

// An item's price is its id, and its brand is its id modulo 3.
func catalog(ids ...uint64) *tmlp.Catalog {
	titles := tmlp.Column{Name: "title"}
	brands := tmlp.Column{Name: "brand"}
	prices := tmlp.Column{Name: "price"}
	for _, id := range ids {
		titles.Text = append(titles.Text, fmt.Sprintf("kind%d no. %d", id%groups, id))
		brands.Text = append(brands.Text, fmt.Sprint("b", id%3))
		prices.Numbers = append(prices.Numbers, float64(id))
	}
	return must(tmlp.NewCatalog(tmlp.Ints(ids...), titles, brands, prices))
}

func TestRulesAndFiltersOutliveASwap(t *testing.T) {
	first := must(imported(t).AddCatalog(ctx, catalog(upTo(items)...), nil))
	other := must(tmlp.FromVectors(ctx, features("items", 60, 9, 6, 4, 3, 2), nil, nil))
	rules := must(tmlp.NewRules(tmlp.Where("price<7"), tmlp.MaxPer("brand", 1), tmlp.Boost("price=6", 1e9), tmlp.BoostItems(tmlp.Ints(4), 1e6)))
	filter := must(first.Allow(tmlp.Ints(3, 4, 6, 9)))
	query := tmlp.Query{Like: tmlp.Int(2), Rules: rules, Filters: []*tmlp.Filter{filter}, Titles: true}
	var holder tmlp.Holder
	defer holder.Close()
	for _, next := range []*tmlp.Model{first, must(other.AddCatalog(ctx, catalog(2, 3, 4, 6, 9), nil))} {
		holder.Swap(next)
		equal(t, holder.Use(func(model *tmlp.Model) error {
			equal(t, top(model, query, 5), []uint64{6, 4})
			best := must(model.TopN(query, 1, nil)).Hits[0]
			equal(t, best.Title, "kind1 no. 6")
			equal(t, model.ItemTitle(best.Row), best.Title)
			return nil
		}), nil)
	}

	fails(t, errorOf(other.TopN(query, 5, nil)), tmlp.ErrInvalidArgument)
	fails(t, errorOf(tmlp.NewRules(tmlp.Where("price<"))), tmlp.ErrInvalidArgument)
	fails(t, errorOf(tmlp.NewRules(tmlp.MaxPer("brand", -1))), tmlp.ErrInvalidArgument)
	equal(t, rules.Close(), nil)
	fails(t, errorOf(other.TopN(query, 5, nil)), tmlp.ErrClosed)
}

func TestCatalogs(t *testing.T) {
	fails(t, errorOf(tmlp.NewCatalog(tmlp.Ints(1, 2), tmlp.Column{Name: "price", Numbers: []float64{1}})), tmlp.ErrInvalidArgument)
	fails(t, errorOf(tmlp.ReadCatalog(ctx, "absent")), tmlp.ErrIO)
	data := dataset(t)
	equal(t, data.AddCatalog(catalog(upTo(items)...)), nil)
	if !tmlp.CanTrain() {
		return
	}
	path := filepath.Join(t.TempDir(), "new.csv")
	equal(t, os.WriteFile(path, []byte("id,title\n503,kind3 no. 503\n"), 0o600), nil)
	model := must(must(tmlp.Train(ctx, data, nil)).AddCatalog(ctx, must(tmlp.ReadCatalog(ctx, path)), nil))
	equal(t, groupsOf(top(model, tmlp.Query{Like: tmlp.Int(503)}, 5)), map[uint64]int{3: 5})
}

// during runs change while 1,000 goroutines call ask over and over.
func during(change func(), ask func()) {
	var done atomic.Bool
	var started, ended sync.WaitGroup
	for range 1000 {
		started.Add(1)
		ended.Add(1)
		go func() {
			defer ended.Done()
			ask()
			started.Done()
			for !done.Load() {
				ask()
				runtime.Gosched()
			}
		}()
	}
	started.Wait()
	change()
	done.Store(true)
	ended.Wait()
}

func TestSwappingUnderLoad(t *testing.T) {
	var holder tmlp.Holder
	query := tmlp.Query{User: tmlp.Int(7)}
	first := imported(t)
	expected := top(first, query, 5)
	holder.Swap(first)
	during(func() {
		for range 10 {
			holder.Swap(imported(t))
		}
	}, func() {
		equal(t, holder.Use(func(model *tmlp.Model) error {
			equal(t, top(model, query, 5), expected)
			runtime.Gosched()
			return errorOf(model.TopN(query, 5, nil))
		}), nil)
	})
	fails(t, errorOf(first.TopN(query, 5, nil)), tmlp.ErrClosed)
	holder.Close()
	fails(t, holder.Use(func(*tmlp.Model) error { return nil }), tmlp.ErrClosed)
}

func TestUpdatesAtOnceAreAllKept(t *testing.T) {
	var holder tmlp.Holder
	holder.Swap(imported(t))
	defer holder.Close()
	var group sync.WaitGroup
	for user := range uint64(4) {
		group.Add(1)
		go func() {
			defer group.Done()
			events := tmlp.NewDataset()
			equal(t, events.Add(tmlp.TrainPart, tmlp.Interactions{Users: tmlp.Ints(1000 + user), Items: tmlp.Ints(3)}), nil)
			equal(t, holder.Update(context.Background(), tmlp.Update{Dataset: events}), nil)
		}()
	}
	group.Wait()
	equal(t, holder.Update(context.Background(), tmlp.Update{RemoveItems: tmlp.Ints(8), RemoveUsers: tmlp.Ints(1000)}), nil)

	equal(t, holder.Use(func(model *tmlp.Model) error {
		fails(t, errorOf(model.TopN(tmlp.Query{User: tmlp.Int(1000)}, 5, nil)), tmlp.ErrNotFound)
		for user := range uint64(3) {
			equal(t, top(model, tmlp.Query{User: tmlp.Int(1001 + user), Candidates: tmlp.Ints(3, 8, 13)}, 5), []uint64{13})
		}
		return nil
	}), nil)
}

func TestClosingUnderLoad(t *testing.T) {
	model := imported(t)
	query := tmlp.Query{User: tmlp.Int(7), Filters: []*tmlp.Filter{must(model.Deny(tmlp.Ints(1)))}}
	expected := must(model.TopN(query, 5, nil))
	during(func() { query.Filters[0].Close(); model.Close() }, func() {
		if result, err := model.TopN(query, 5, nil); !errors.Is(err, tmlp.ErrClosed) {
			equal(t, result, expected)
		}
	})
}

// Every user goes from an item to the next, twice buys the first of them, and dislikes item 99.
func TestEvents(t *testing.T) {
	var who, what []uint64
	var kinds []string
	var events tmlp.Interactions
	for user := range uint64(users) {
		first := user % 50
		what = append(what, first, 99, first, first+1, first+2)
		kinds = append(kinds, "purchase", "dislike", "purchase", "purchase", "purchase")
		for len(who) < len(what) {
			who = append(who, user)
			events.Times = append(events.Times, 1700000000+int64(len(who)))
			events.Amounts = append(events.Amounts, 1)
		}
	}
	events.Users = tmlp.Ints(who...)
	events.Items = tmlp.Ints(what...)
	events.Kinds = tmlp.Strings(kinds...)
	data := tmlp.NewDataset()
	defer data.Close()
	fails(t, data.Add(tmlp.TrainPart, tmlp.Interactions{Users: events.Users, Items: events.Items, Amounts: []float32{1}}), tmlp.ErrInvalidArgument)
	equal(t, data.Add(tmlp.TrainPart, events), nil)
	model, err := tmlp.Train(ctx, data, nil)
	if errors.Is(err, tmlp.ErrUnsupported) {
		t.Skip("this library only serves")
	}
	equal(t, err, nil)
	defer model.Close()

	cart := tmlp.Ints(10, 30)
	equal(t, len(top(model, tmlp.Query{User: tmlp.Int(7), BuyAgain: true}, 9)), 3)
	reversed := top(model, tmlp.Query{History: tmlp.Ints(30, 10)}, 20)
	equal(t, reflect.DeepEqual(top(model, tmlp.Query{History: cart}, 20), reversed), false)
	equal(t, top(model, tmlp.Query{History: cart, HistoryTimes: []int64{1800000002, 1800000001}}, 20), reversed)
	without30 := top(model, tmlp.Query{History: tmlp.Ints(10), Exclude: tmlp.Ints(30)}, 5)
	equal(t, top(model, tmlp.Query{History: cart, HistoryAmounts: []float32{1, 0}}, 5), without30)
	equal(t, top(model, tmlp.Query{History: cart, HistoryKinds: tmlp.Strings("purchase", "dislike")}, 5), without30)
	fails(t, errorOf(model.TopN(tmlp.Query{History: cart, HistoryTimes: []int64{1}}, 1, nil)), tmlp.ErrInvalidArgument)
}
