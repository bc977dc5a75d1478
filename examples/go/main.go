// An HTTP recommendation service on loopback.
//
//	go build -tags tmlp_serve && ./service -model shop.tmlp
//
//	GET  /users/{id}/recommendations?n=10&exclude=ID    popular items for an unknown user
//	GET  /sessions/recommendations?item=ID&item=ID
//	GET  /items/{id}/similar
//	GET  /items/{id}/bought-together
//	POST /users/{id}/events?item=ID                     the user has just chosen the item
//	DELETE /users/{id}                                  forgets a user
//	POST /items/{id}?price=9.5&in_stock=no              changes an item's attributes, or adds an item
//	POST /reload                                        swaps in the model file as it is now
//
// Every list also takes where=price<15, max_per=brand=2, boost=2:brand=Acme, titles and why.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"tmlp"
)

const mostHits = 1000

type service struct {
	path   string
	models tmlp.Holder
	rules  ruleBook
}

// learn swaps in a model that has been told of what fill puts into a dataset.
func (s *service) learn(ctx context.Context, fill func(*tmlp.Dataset) error) error {
	dataset := tmlp.NewDataset()
	defer dataset.Close()
	if err := fill(dataset); err != nil {
		return err
	}
	return s.models.Update(ctx, tmlp.Update{Dataset: dataset})
}

// addEvent tells the model that a user has just chosen an item. A busy service would gather a second's events first.
func (s *service) addEvent(ctx context.Context, user, item string) error {
	event := tmlp.Interactions{Users: tmlp.Strings(user), Items: tmlp.Strings(item), Times: []int64{time.Now().UnixMilli()}}
	return s.learn(ctx, func(dataset *tmlp.Dataset) error { return dataset.Add(tmlp.TrainPart, event) })
}

// changeItem swaps in a model in which one item has the given values.
func (s *service) changeItem(ctx context.Context, id string, values url.Values) error {
	var columns []tmlp.Column
	for name := range values {
		columns = append(columns, tmlp.Column{Name: name, Text: []string{values.Get(name)}})
	}
	catalog, err := tmlp.NewCatalog(tmlp.Strings(id), columns...)
	if err != nil {
		return err
	}
	defer catalog.Close()
	return s.learn(ctx, func(dataset *tmlp.Dataset) error { return dataset.AddCatalog(catalog) })
}

func (s *service) load(ctx context.Context) error {
	model, err := tmlp.Load(ctx, s.path)
	if err == nil {
		s.models.Swap(model)
	}
	return err
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// It fails only if the client has gone.
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, tmlp.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, tmlp.ErrInvalidArgument), errors.Is(err, tmlp.ErrBadInput), errors.Is(err, tmlp.ErrMismatch):
		status = http.StatusBadRequest
	}
	reply(w, status, map[string]string{"error": err.Error()})
}

// recommending makes a handler of a function that says whom a request is for.
func (s *service) recommending(whom func(*http.Request) tmlp.Query) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := whom(r)
		parameters := r.URL.Query()
		n := 10
		query.Exclude = tmlp.Strings(parameters["exclude"]...)
		query.Explain = parameters.Has("why")
		query.Titles = parameters.Has("titles")
		var err error
		if query.Rules, err = s.rules.rulesOf(parameters); err != nil {
			refuse(w, err)
			return
		}
		if parameters.Has("n") {
			if n, err = strconv.Atoi(parameters.Get("n")); err != nil || n < 1 || n > mostHits {
				refuse(w, fmt.Errorf("%w: n must be from 1 to %d", tmlp.ErrInvalidArgument, mostHits))
				return
			}
		}
		var result tmlp.Result
		err = s.models.Use(func(model *tmlp.Model) (err error) {
			result, err = model.TopN(query, n, []tmlp.Hit{})
			return err
		})
		if err != nil {
			refuse(w, err)
			return
		}
		reply(w, http.StatusOK, map[string]any{"items": result.Hits, "popular": result.Fallback})
	}
}

// changing makes a handler of a function that swaps in another model. If that fails, the current one stays.
func changing(done string, change func(*http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := change(r); err != nil {
			refuse(w, err)
			return
		}
		reply(w, http.StatusOK, map[string]bool{done: true})
	}
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /users/{id}/recommendations", s.recommending(func(r *http.Request) tmlp.Query {
		return tmlp.Query{User: tmlp.String(r.PathValue("id")), Fallback: true}
	}))
	mux.Handle("GET /sessions/recommendations", s.recommending(func(r *http.Request) tmlp.Query {
		return tmlp.Query{History: tmlp.Strings(r.URL.Query()["item"]...), Fallback: true}
	}))
	mux.Handle("GET /items/{id}/similar", s.recommending(func(r *http.Request) tmlp.Query {
		return tmlp.Query{Like: tmlp.String(r.PathValue("id"))}
	}))
	mux.Handle("GET /items/{id}/bought-together", s.recommending(func(r *http.Request) tmlp.Query {
		return tmlp.Query{History: tmlp.Strings(r.PathValue("id"))}
	}))
	mux.Handle("POST /users/{id}/events", changing("changed", func(r *http.Request) error {
		return s.addEvent(r.Context(), r.PathValue("id"), r.URL.Query().Get("item"))
	}))
	mux.Handle("DELETE /users/{id}", changing("changed", func(r *http.Request) error {
		return s.models.Update(r.Context(), tmlp.Update{RemoveUsers: tmlp.Strings(r.PathValue("id"))})
	}))
	mux.Handle("POST /items/{id}", changing("changed", func(r *http.Request) error {
		return s.changeItem(r.Context(), r.PathValue("id"), r.URL.Query())
	}))
	mux.Handle("POST /reload", changing("reloaded", func(r *http.Request) error { return s.load(r.Context()) }))
	return mux
}

func main() {
	path := flag.String("model", "model.tmlp", "the model file")
	port := flag.Int("port", 8080, "the port on 127.0.0.1; 0 takes a free one")
	flag.Parse()

	s := &service{path: *path}
	if err := s.load(context.Background()); err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 5 * time.Second}
	log.Fatal(server.Serve(listener))
}
