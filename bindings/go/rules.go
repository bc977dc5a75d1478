package tmlp

// #include "opaque.h"
import "C"

import "context"

// Rules are a shop's rules for a list. They name attributes and items, so they serve any model, also after a
// [Holder.Swap]. They are immutable. The first query to a model tests every item and later ones reuse that, so keep the
// rules that are used again.
type Rules struct{ h *handle }

// Rule is one condition, cap or boost, for [NewRules].
type Rule struct {
	add func(*call, *C.tmlp_rules) error
}

// Where admits only the items that meet a condition: "price<15", "brand=Acme|Zenith", "colour!=red", "in_stock",
// "item=17|18", or any of these after "not ". A missing value fails a comparison.
func Where(condition string) Rule {
	return Rule{func(c *call, rules *C.tmlp_rules) error {
		text := c.string(condition)
		return c.run(func() C.tmlp_status { return C.tmlp_rules_where(rules, text, c.cause) })
	}}
}

// MaxPer limits a list to most items with the same value of an attribute. Items without a value aren't capped.
func MaxPer(attribute string, most int) Rule {
	return Rule{func(c *call, rules *C.tmlp_rules) error {
		if most < 0 {
			return invalid("the most items for each %s is %d", attribute, most)
		}
		name := c.string(attribute)
		return c.run(func() C.tmlp_status { return C.tmlp_rules_max_per(rules, name, C.size_t(most), c.cause) })
	}}
}

// Boost multiplies the odds of the items that meet a condition. A factor under one lowers them.
func Boost(condition string, factor float32) Rule {
	return Rule{func(c *call, rules *C.tmlp_rules) error {
		text := c.string(condition)
		return c.run(func() C.tmlp_status { return C.tmlp_rules_boost(rules, text, C.float(factor), c.cause) })
	}}
}

// BoostItems is [Boost] for a list of items. Those that a model doesn't know are skipped.
func BoostItems(items IDs, factor float32) Rule {
	return Rule{func(c *call, rules *C.tmlp_rules) error {
		return c.run(func() C.tmlp_status { return C.tmlp_rules_boost_items(rules, c.ids(items), C.float(factor), c.cause) })
	}}
}

// NewRules returns rules that all apply together.
func NewRules(rules ...Rule) (*Rules, error) {
	c := begin()
	defer c.end()
	free := func(raw *C.tmlp_rules) { C.tmlp_rules_free(raw) }
	h, err := create(context.Background(), c, nil, free, func(_ *C.tmlp_options, out **C.tmlp_rules) C.tmlp_status {
		return C.tmlp_rules_new(out, c.cause)
	})
	if err != nil {
		return nil, err
	}
	for _, rule := range rules {
		// The zero Rule says nothing.
		if rule.add == nil {
			continue
		}
		if err := rule.add(c, (*C.tmlp_rules)(h.raw)); err != nil {
			h.close()
			return nil, err
		}
	}
	return &Rules{h}, nil
}

// Close frees the rules.
func (r *Rules) Close() error {
	if r == nil {
		return nil
	}
	return r.h.close()
}
