// tmlp for C++17: header only, with or without exceptions. tmlp.h states the rules of ownership and threads.
#pragma once

#include "tmlp/catalog.hpp"
#include "tmlp/dataset.hpp"
#include "tmlp/error.hpp"
#include "tmlp/graph.hpp"
#include "tmlp/holder.hpp"
#include "tmlp/ids.hpp"
#include "tmlp/model.hpp"
#include "tmlp/options.hpp"
#include "tmlp/query.hpp"
#include "tmlp/rules.hpp"
