// Conditions on attributes, caps and boosts.
#pragma once

#include "error.hpp"
#include "ids.hpp"

namespace tmlp {

// A shop's rules for a list. They name attributes and items, so they serve any model, also after a Holder's swap.
// Queries may share them while nothing changes them. tmlp_rules_where says what a condition looks like.
class Rules : public detail::Handle<tmlp_rules, tmlp_rules_free> {
public:
    Rules() noexcept : Handle(detail::fresh(tmlp_rules_new)) {}

    Status where(const std::string &condition) { return detail::call(tmlp_rules_where, get(), condition.c_str()); }
    Status max_per(const std::string &attribute, std::size_t most) { return detail::call(tmlp_rules_max_per, get(), attribute.c_str(), most); }
    // Multiplies the odds of the items that meet the condition.
    Status boost(const std::string &condition, float factor) { return detail::call(tmlp_rules_boost, get(), condition.c_str(), factor); }
    Status boost_items(Ids items, float factor) { return detail::call(tmlp_rules_boost_items, get(), items.raw(), factor); }
};

}  // namespace tmlp
