// The item graph.
#pragma once

#include "dataset.hpp"

namespace tmlp {

using Edge = tmlp_edge;

class Graph : public detail::Handle<tmlp_graph, tmlp_graph_free> {
public:
    using Handle::Handle;

    static Result<Graph> load(const std::string &path, const Options &options = {}) {
        return detail::create_with<Graph>(options, tmlp_graph_load, path.c_str());
    }
    Status save(const std::string &path, const Options &options = {}) const {
        return detail::call_with(options, tmlp_graph_save, get(), path.c_str());
    }

    std::size_t item_count() const noexcept { return tmlp_graph_item_count(get()); }
    std::size_t edge_count() const noexcept { return tmlp_graph_edge_count(get()); }
    std::string_view item_id(std::uint32_t row) const noexcept { return detail::view(tmlp_graph_item_id(get(), row)); }

    std::vector<Edge> edges() const {
        std::vector<Edge> all(edge_count());
        tmlp_graph_edges(get(), all.data(), all.size(), nullptr);
        return all;
    }
};

inline Result<Graph> prune(const Dataset &dataset, const Options &options = {}) {
    return detail::create_with<Graph>(options, tmlp_prune, dataset.get());
}

}  // namespace tmlp
