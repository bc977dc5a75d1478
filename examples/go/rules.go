package main

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"tmlp"
)

// More than the distinct shelves of a site. It bounds what clients can make the service remember.
const mostKeptRules = 1000

// ruleBook keeps the rules of recent requests, because rules that are used again needn't test every item again.
type ruleBook struct {
	lock sync.Mutex
	kept map[string]*tmlp.Rules
}

// rulesOf returns nil for a request without rules.
func (b *ruleBook) rulesOf(parameters url.Values) (*tmlp.Rules, error) {
	key := url.Values{"where": parameters["where"], "max_per": parameters["max_per"], "boost": parameters["boost"]}.Encode()
	if key == "" {
		return nil, nil
	}
	b.lock.Lock()
	defer b.lock.Unlock()
	if rules, ok := b.kept[key]; ok {
		return rules, nil
	}
	rules, err := parseRules(parameters)
	if err != nil {
		return nil, err
	}
	if b.kept == nil || len(b.kept) == mostKeptRules {
		// Requests may still be using the old ones, so the garbage collector frees them.
		b.kept = map[string]*tmlp.Rules{}
	}
	b.kept[key] = rules
	return rules, nil
}

func parseRules(parameters url.Values) (*tmlp.Rules, error) {
	var rules []tmlp.Rule
	for _, condition := range parameters["where"] {
		rules = append(rules, tmlp.Where(condition))
	}
	for _, limit := range parameters["max_per"] {
		attribute, count, _ := strings.Cut(limit, "=")
		most, err := strconv.Atoi(count)
		if err != nil {
			return nil, fmt.Errorf("%w: max_per must be like brand=2", tmlp.ErrInvalidArgument)
		}
		rules = append(rules, tmlp.MaxPer(attribute, most))
	}
	for _, boost := range parameters["boost"] {
		number, condition, _ := strings.Cut(boost, ":")
		factor, err := strconv.ParseFloat(number, 32)
		if err != nil {
			return nil, fmt.Errorf("%w: boost must be like 2:brand=Acme", tmlp.ErrInvalidArgument)
		}
		rules = append(rules, tmlp.Boost(condition, float32(factor)))
	}
	return tmlp.NewRules(rules...)
}
