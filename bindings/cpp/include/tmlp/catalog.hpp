// A shop's product table.
#pragma once

#include "ids.hpp"
#include "options.hpp"

namespace tmlp {

// A row for each item, and any columns: titles, brands, categories, prices, stock.
class Catalog : public detail::Handle<tmlp_catalog, tmlp_catalog_free> {
public:
    using Handle::Handle;

    // A table of these distinct items, still without columns.
    static Result<Catalog> of(Ids items) { return detail::create<Catalog>(tmlp_catalog_new, items.raw()); }

    // From delimited text with a header, or Parquet.
    static Result<Catalog> read(const std::string &path, const Options &options = {}) {
        return detail::create_with<Catalog>(options, tmlp_catalog_read, path.c_str());
    }

    // Values as a table would hold them. An empty one is missing.
    Status add_text(const std::string &name, const TextIds &values) {
        return detail::call(tmlp_catalog_add_text, get(), name.c_str(), Ids(values).raw());
    }

    // NaN is a missing value, and a flag is 0 or 1.
    Status add_numbers(const std::string &name, Span<const double> values) {
        return detail::call(tmlp_catalog_add_numbers, get(), name.c_str(), values.data(), values.size());
    }
};

}  // namespace tmlp
