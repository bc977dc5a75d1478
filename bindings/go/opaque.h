// Go's generics refuse incomplete C types, so the handles get a body here. Nothing ever looks inside one.
#include "tmlp.h"

#ifndef TMLP_GO_OPAQUE_H
#define TMLP_GO_OPAQUE_H
struct tmlp_cancel { char opaque; };
struct tmlp_catalog { char opaque; };
struct tmlp_dataset { char opaque; };
struct tmlp_error { char opaque; };
struct tmlp_features { char opaque; };
struct tmlp_filter { char opaque; };
struct tmlp_graph { char opaque; };
struct tmlp_model { char opaque; };
struct tmlp_options { char opaque; };
struct tmlp_rules { char opaque; };
struct tmlp_scratch { char opaque; };
#endif
